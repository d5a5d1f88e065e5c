#pragma once

#include "core/records/network.hpp"

namespace spindrift {

// Each authority's machines, with both in an order that depends only on the subject and spreads subjects
// evenly. A service leaves its tails with the first few authorities for its name, where clients look for
// them.
using Ranking = std::vector<std::vector<Authority>>;
Ranking rank_authorities(const Network& network, ByteView subject);

}  // namespace spindrift
