#pragma once

#include <chrono>

namespace spindrift {

using namespace std::chrono_literals;
using Duration = std::chrono::microseconds;

// Monotonic time that counts suspend. The clock has no now(): drivers pass the time in.
struct MonotonicClock {
  using duration = Duration;
};
using Instant = std::chrono::time_point<MonotonicClock, Duration>;
inline constexpr Instant kNever = Instant::max();
// Earlier than any real instant, with room for arithmetic.
inline constexpr Instant kLongAgo{Duration::min() / 4};

// Time since 1970 as the network's authorities tell it.
using WallTime = std::chrono::sys_time<Duration>;

inline double seconds_of(Duration duration) { return std::chrono::duration<double>{duration}.count(); }

inline Duration scaled(Duration duration, double factor) {
  return std::chrono::duration_cast<Duration>(duration * factor);
}

}  // namespace spindrift
