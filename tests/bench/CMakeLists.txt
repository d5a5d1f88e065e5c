find_package(benchmark REQUIRED)

add_executable(bench_cipher cipher_bench.cpp)
target_link_libraries(bench_cipher PRIVATE spindrift_crypto benchmark::benchmark)
spindrift_warnings(bench_cipher)
