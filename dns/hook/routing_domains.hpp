#pragma once

#include <set>

#include "dns/system_resolvers.hpp"

namespace spindrift {

// What the hook is asked for, apart from its fixed options.
struct HookWish {
  bool everything = false;
  std::vector<IpPrefix> private_ranges;
};

// The domains that systemd-resolved must send to us, where "." is all. It picks the links with the longest
// match. `searched` are the system's search domains, and `claimed` all domains of other links.
std::set<std::string> routing_domains(const HookWish& wish, const std::vector<std::string>& searched,
                                      const std::vector<std::string>& claimed);

}  // namespace spindrift
