spindrift_library(spindrift_sim PROTOCOL FOLDERS model USES spindrift_relay spindrift_sqlite_store)
spindrift_test(sim . spindrift_sim spindrift_tunnel)
# Minutes of traffic, which the sanitizers would make too slow.
spindrift_test(sim_bulk bulk spindrift_sim)
set_tests_properties(sim_bulk PROPERTIES LABELS slow)

add_executable(spindrift-sim tool/main.cpp)
target_link_libraries(spindrift-sim PRIVATE spindrift_sim)
spindrift_warnings(spindrift-sim)
