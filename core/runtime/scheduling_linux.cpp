#include <sched.h>

#include <algorithm>
#include <thread>

#include "core/runtime/scheduling.hpp"

namespace spindrift {

void prefer_batches() {
  const sched_param no_priority{};
  // A policy that the operator has chosen stays.
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

std::size_t usable_cores() {
  cpu_set_t cores{};
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return static_cast<std::size_t>(CPU_COUNT(&cores));
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace spindrift
