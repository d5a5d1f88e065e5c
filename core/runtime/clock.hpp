#pragma once

#include "core/base/time.hpp"

namespace spindrift {

// Never steps, and keeps counting while the machine is suspended.
Instant monotonic_now();

// This machine's idea of the date, which may be wrong and may step.
WallTime wall_now();

}  // namespace spindrift
