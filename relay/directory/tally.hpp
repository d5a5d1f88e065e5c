#pragma once

#include "core/records/relay_list.hpp"

namespace spindrift {

// The list that the votes make: what a majority of all the authorities say, and the median of their weights.
std::vector<ListedRelay> tally(std::span<const RelayList> votes, std::size_t majority);

}  // namespace spindrift
