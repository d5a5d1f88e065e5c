#pragma once

#include "core/base/address.hpp"

namespace spindrift {

// The address that this machine's datagrams to `peer` would come from, if it has a route. Nothing is sent.
std::optional<IpAddress> source_address_towards(const Endpoint& peer);

}  // namespace spindrift
