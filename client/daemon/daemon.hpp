#pragma once

#include "client/daemon/config.hpp"

namespace spindrift {

// Returns on SIGTERM or SIGINT.
void run_client(const ClientConfig& config);

}  // namespace spindrift
