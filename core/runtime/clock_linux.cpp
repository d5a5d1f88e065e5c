#include "core/runtime/clock.hpp"

#include <ctime>

namespace spindrift {
namespace {

Duration read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec / 1000};
}

}  // namespace

Instant monotonic_now() { return Instant{read_clock(CLOCK_BOOTTIME)}; }

WallTime wall_now() { return WallTime{read_clock(CLOCK_REALTIME)}; }

}  // namespace spindrift
