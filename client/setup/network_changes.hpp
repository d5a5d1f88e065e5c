#pragma once

#include "core/records/network.hpp"

namespace spindrift {

struct NetworkChanges {
  std::vector<std::string> add{};     // Entries. One whose key is listed replaces that entry.
  std::vector<std::string> retire{};  // Each an id, a key or an address. Front ends go with their authority.
  std::optional<unsigned> puzzle_bits{};
  std::optional<unsigned> list_period{};
  std::optional<double> weight_cap{};
  std::optional<unsigned> relays_per_address{};
};

// The next version. Throws UserError if it would be unusable, or the same.
Network changed(const Network& current, const NetworkChanges& changes);

// Its id and addresses, and whose front end it is.
std::string describe(const Authority& authority);
// One line for each difference.
std::vector<std::string> differences(const Network& before, const Network& after);

}  // namespace spindrift
