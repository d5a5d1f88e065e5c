#pragma once

#include "core/base/bytes.hpp"
#include "core/base/time.hpp"

namespace spindrift {

// A source of unpredictable bytes in the daemons, and of repeatable ones in tests.
class Random {
 public:
  virtual ~Random() = default;
  virtual void fill(MutableBytes out) = 0;

  template <std::size_t N>
  ByteArray<N> array() {
    ByteArray<N> out;
    fill(out);
    return out;
  }
  std::uint64_t u64();
  // Uniform in [0, bound); the bound must be positive.
  std::uint64_t below(std::uint64_t bound);
  // Uniform in [0, 1).
  double unit();
  bool chance(double probability);
  Duration between(Duration least, Duration most);
};

}  // namespace spindrift
