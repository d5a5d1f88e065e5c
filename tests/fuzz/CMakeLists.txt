# For a longer run: bin/fuzz_NAME -max_total_time=600 CORPUS_FOLDER
add_library(fuzz_support OBJECT support.cpp)
target_link_libraries(fuzz_support PUBLIC spindrift_base)
spindrift_warnings(fuzz_support)

function(spindrift_fuzzer name runs)
  add_executable(fuzz_${name} ${name}_fuzz.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  # Optimising the harness costs build time and gains little.
  target_compile_options(fuzz_${name} PRIVATE -O0)
  spindrift_warnings(fuzz_${name})
  add_dependencies(test_programs fuzz_${name})
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -runs=${runs} -timeout=60 -verbosity=0)
endfunction()

spindrift_fuzzer(cell 800 spindrift_core)
spindrift_fuzzer(link 300 spindrift_core)
spindrift_fuzzer(frames 400 spindrift_core)
spindrift_fuzzer(records 8000 spindrift_relay)
spindrift_fuzzer(ip 6000 spindrift_ip)
spindrift_fuzzer(dns 20000 spindrift_dns)
spindrift_fuzzer(control 5000 spindrift_runtime)
spindrift_fuzzer(config 5000 spindrift_client_daemon spindrift_relay_daemon)
