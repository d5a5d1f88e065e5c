#pragma once

#include <cstddef>

namespace spindrift {

// Asks the system not to interrupt other programs whenever this one has input. On a busy machine datagrams
// then gather into runs, which cost less each; on an idle one nothing changes. A refusal is harmless.
void prefer_batches();

// How many cores this process may run on; at least 1.
std::size_t usable_cores();

}  // namespace spindrift
