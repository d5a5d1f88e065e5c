#pragma once

#include <vector>

#include "core/base/address.hpp"

// Addresses that are not the ordinary internet's, after IANA's registries of special-purpose addresses.
namespace spindrift {

// Unspecified, loopback, link-local, multicast, broadcast and reserved.
bool never_leaves_its_link(const IpAddress& address);

// The private, shared or test range that holds the address. Ranges that wrap an IPv4 address in IPv6 count
// too, since that address could be a private one.
std::optional<IpPrefix> private_range_of(const IpAddress& address);
const std::vector<IpPrefix>& private_ranges();

}  // namespace spindrift
