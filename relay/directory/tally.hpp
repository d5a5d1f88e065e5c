#pragma once

#include "core/records/relay_list.hpp"

namespace spindrift {

// The list that the votes make: what a majority of all the authorities say of each relay.
std::vector<ListedRelay> tally(std::span<const RelayList> votes, std::size_t majority);

}  // namespace spindrift
