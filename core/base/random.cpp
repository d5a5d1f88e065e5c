#include "core/base/random.hpp"

#include "core/base/reader.hpp"

namespace spindrift {

std::uint64_t Random::u64() { return Reader{array<8>()}.u64(); }

std::uint64_t Random::below(std::uint64_t bound) {
  const std::uint64_t biased = -bound % bound;
  std::uint64_t value = u64();
  while (value < biased) value = u64();
  return value % bound;
}

double Random::unit() { return static_cast<double>(u64() >> 11U) * 0x1p-53; }

bool Random::chance(double probability) {
  return probability >= 1 || (probability > 0 && unit() < probability);
}

Duration Random::between(Duration least, Duration most) { return least + scaled(most - least, unit()); }

}  // namespace spindrift
