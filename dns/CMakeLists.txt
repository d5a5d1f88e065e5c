spindrift_library(spindrift_dns FOLDERS . USES spindrift_runtime PkgConfig::cares)
