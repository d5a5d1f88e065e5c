find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# All that ctest runs.
add_custom_target(test_programs)
# clang-tidy looks for its settings beside the united sources.
configure_file(.clang-tidy .clang-tidy COPYONLY)

# One test program, test_NAME, for the sources of one folder.
function(spindrift_test name folder)
  spindrift_sources(sources ${folder})
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main rapidcheck)
  target_compile_definitions(test_${name} PRIVATE SPINDRIFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising test bodies costs minutes of build time and gains nothing.
  target_compile_options(test_${name} PRIVATE -O0)
  spindrift_unite(test_${name})
  add_dependencies(test_programs test_${name})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

spindrift_test(base unit/base spindrift_base)
spindrift_test(crypto unit/crypto spindrift_crypto nlohmann_json::nlohmann_json)
spindrift_test(core unit/core spindrift_core)
spindrift_test(session unit/session spindrift_core)
spindrift_test(runtime unit/runtime spindrift_runtime)
spindrift_test(dns unit/dns spindrift_dns)
spindrift_test(store unit/store spindrift_store)
spindrift_test(relay unit/relay spindrift_relay spindrift_sqlite_store)
spindrift_test(system unit/system spindrift_system)
spindrift_test(ip unit/ip spindrift_exit)
spindrift_test(port unit/port spindrift_polled_port spindrift_ip)
spindrift_test(cli unit/cli spindrift_cli spindrift_runtime)
spindrift_test(daemons unit/daemons spindrift_client_daemon spindrift_relay_daemon)

add_executable(cipher_transcript arm/transcript.cpp)
target_link_libraries(cipher_transcript PRIVATE spindrift_crypto)
target_compile_options(cipher_transcript PRIVATE -O0)

add_subdirectory(sim)
add_subdirectory(lab)
add_subdirectory(bench)
if(SPINDRIFT_GUI)
  add_subdirectory(gui)
endif()
if(SPINDRIFT_FUZZ)
  add_subdirectory(fuzz)
endif()
