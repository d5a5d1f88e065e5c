#pragma once

#include <cstddef>

namespace spindrift {

// How often this program has allocated from the heap. Only differences mean anything.
std::size_t allocations();

}  // namespace spindrift
