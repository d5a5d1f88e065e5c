#pragma once

#include "core/base/random.hpp"

namespace spindrift {

// Network time in coarse steps. A slot is dead from the start of the step that it names.
using Step = std::int64_t;
inline constexpr Duration kStepLength = 16s;
// One more than any builder asks for, which allows for the error between two clocks.
inline constexpr Step kMostStepsAhead = 9;

inline Step step_at(WallTime time) { return time.time_since_epoch() / kStepLength; }
inline WallTime start_of(Step step) { return WallTime{step * kStepLength}; }

// Relays must remember a cell until it expires, so only tails that may have to wait get a long life.
enum class Lifetime : std::uint8_t { kBrief, kStanding };

inline Step draw_expiry(WallTime now, Lifetime lifetime, Random& random) {
  const auto spread = static_cast<Step>(random.array<1>()[0]);
  return step_at(now) + (lifetime == Lifetime::kBrief ? 3 + spread % 2 : 6 + spread % 3);
}

// The step nearest to `now` whose low `bits` bits are `low`.
inline Step expand_step(std::uint64_t low, unsigned bits, Step now) {
  const Step range = Step{1} << bits;
  const Step ahead = (static_cast<Step>(low) - now) & (range - 1);
  return now + (ahead < range / 2 ? ahead : ahead - range);
}

}  // namespace spindrift
