#include "tests/fuzz/support.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

void spindrift::test::broken(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
  std::abort();
}

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

// Offers each seed as it is, and from then on mutates.
std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned) {
  static std::vector<spindrift::Bytes> waiting = spindrift::test::seeds();
  if (waiting.empty()) return LLVMFuzzerMutate(data, size, most);
  size = std::min(most, waiting.back().size());
  std::copy_n(waiting.back().begin(), size, data);
  waiting.pop_back();
  return size;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  spindrift::test::fuzz({data, size});
  return 0;
}
}
