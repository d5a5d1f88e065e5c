#pragma once

#include "relay/daemon/config.hpp"

namespace spindrift {

// The key by which a network file names this node. The identity is made if there is none yet.
std::string public_key_of(const RelayConfig& config);

// Returns on SIGTERM or SIGINT.
void run_relay(const RelayConfig& config);

}  // namespace spindrift
