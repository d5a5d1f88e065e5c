spindrift_library(spindrift_dns FOLDERS . hook USES spindrift_runtime PkgConfig::cares PkgConfig::systemd)
