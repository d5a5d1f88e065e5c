spindrift_library(spindrift_dns COLD FOLDERS . hook USES spindrift_runtime PkgConfig::cares PkgConfig::systemd)
