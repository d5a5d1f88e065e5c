#pragma once

#include "relay/daemon/config.hpp"

namespace spindrift {

// The key by which a network file names this node. The identity is made if there is none yet.
std::string public_key_of(const RelayConfig& config);

// Returns after SIGTERM or SIGINT, once the relay has left.
void run_relay(const std::filesystem::path& config_file);

}  // namespace spindrift
