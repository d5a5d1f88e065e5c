#pragma once

#include <optional>

#include "core/base/time.hpp"
#include "core/crypto/hash.hpp"

namespace spindrift {

// Work that is hard to do and cheap to check: a number whose hash with a seed starts with `bits` zeros.
class Puzzle {
 public:
  static constexpr unsigned kMostBits = 24;
  // Between two slices, so that a solver leaves its node time for traffic.
  static constexpr Duration kPause = 1ms;

  // `first` is the number to start from. It must be random if the solution should show nothing.
  Puzzle(const Digest& seed, unsigned bits, std::uint64_t first = 0)
      : seed_{seed}, bits_{std::min(bits, kMostBits)}, next_{first} {}

  // Works for a millisecond or two.
  std::optional<std::uint64_t> work();
  std::uint64_t solve();
  // How many bits a solution is worth.
  static unsigned worth(const Digest& seed, std::uint64_t solution);

 private:
  Digest seed_;
  unsigned bits_;
  std::uint64_t next_;
};

// What a thing costs, in a puzzle's bits: nothing while it is bought at less than `per_second`, and then more
// with each `per_bit` sold, until buyers can afford no more than that rate.
class Price {
 public:
  struct Terms {
    double per_second;
    double free_burst;
    double per_bit;
    unsigned most_bits = Puzzle::kMostBits;
  };

  explicit Price(const Terms& terms) : terms_{terms} {}

  unsigned bits(Instant now);
  void charge() { ++debt_; }
  void set_rate(double per_second) { terms_.per_second = per_second; }

 private:
  Terms terms_;
  double debt_ = 0;
  Instant updated_ = kLongAgo;
};

}  // namespace spindrift
