#pragma once

#include <vector>

#include "core/base/address.hpp"

namespace spindrift {

// The IPv4 addresses of the interfaces that are up, apart from loopback and tunnels.
std::vector<IpAddress> own_ipv4_addresses();

}  // namespace spindrift
