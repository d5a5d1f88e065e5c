#pragma once

#include "core/records/network_history.hpp"
#include "core/runtime/daemon/common_config.hpp"

namespace spindrift {

// False only for a client whose config names no network, and that has joined none.
bool has_network(const CommonConfig& config);
// The network file, and the signed updates that the state folder holds for it. Updates that are damaged, or
// that do not follow from the file, are a UserError: ignoring them would bring retired authorities back.
NetworkHistory load_network(const CommonConfig& config);
// Throws UserError, and then leaves the updates that were saved before.
void save_network_updates(const CommonConfig& config, const NetworkHistory& history);

}  // namespace spindrift
