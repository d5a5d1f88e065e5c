spindrift_library(spindrift_relay FOLDERS . directory USES spindrift_core SQLite::SQLite3)
spindrift_library(spindrift_relay_daemon FOLDERS daemon USES spindrift_relay spindrift_daemon_support)
spindrift_program(spindrift-relay daemon/main.cpp spindrift_relay_daemon CLI11::CLI11)
