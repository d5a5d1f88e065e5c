spindrift_library(spindrift_tunnel FOLDERS tunnel USES spindrift_core)
spindrift_library(spindrift_tokens FOLDERS tokens USES spindrift_crypto)
spindrift_library(spindrift_client_daemon FOLDERS daemon proxy
  USES spindrift_tunnel spindrift_tokens spindrift_dns spindrift_relay_host)
spindrift_library(spindrift_control FOLDERS control USES spindrift_base nlohmann_json::nlohmann_json)
spindrift_library(spindrift_cli FOLDERS cli setup USES spindrift_control spindrift_tokens spindrift_relay_daemon)
spindrift_program(spindriftd daemon/main.cpp spindrift_client_daemon CLI11::CLI11)
spindrift_program(spindrift cli/main.cpp spindrift_cli CLI11::CLI11)
