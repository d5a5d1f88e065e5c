#include <sched.h>

#include "core/runtime/scheduling.hpp"

namespace spindrift {

void prefer_batches() {
  const sched_param no_priority{};
  // A policy that the operator has chosen stays.
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

}  // namespace spindrift
