# SQLite stands apart, so that the simulator can have it without the runtime.
add_library(spindrift_sqlite_store STATIC sqlite_store.cpp)
target_link_libraries(spindrift_sqlite_store PUBLIC spindrift_base SQLite::SQLite3)
spindrift_warnings(spindrift_sqlite_store)

spindrift_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/sqlite_store\\.cpp$")
add_library(spindrift_store STATIC ${sources})
target_link_libraries(spindrift_store
  PUBLIC spindrift_sqlite_store spindrift_crypto spindrift_runtime PkgConfig::curl OpenSSL::Crypto)
spindrift_warnings(spindrift_store)
spindrift_unite(spindrift_store)
