#pragma once

#include <string>
#include <vector>

#include "core/base/address.hpp"

// What any user can find out about this machine's networking. Nothing here sends a packet off the machine.
namespace spindrift {

enum class TunAccess : std::uint8_t { kMissing, kRootOnly, kOpen };
[[nodiscard]] TunAccess tun_access();

// The interface that has this address; empty if none has.
[[nodiscard]] std::string interface_with(const IpAddress& address);
// Whether it is in the subnet of one of the interfaces.
[[nodiscard]] bool is_on_link(const IpAddress& address);
// The interface that a program's traffic to the internet would take; empty if there is no route.
[[nodiscard]] std::string outward_interface(bool ipv6);

struct ResolverSetup {
  std::vector<IpAddress> nameservers;  // In order.
  bool asks_nameservers = true;        // Whether the C library uses them at all.
  bool asks_resolved = false;          // Whether it first tries a running systemd-resolved.
};
[[nodiscard]] ResolverSetup resolver_setup();
// Asks about a name that our resolver answers by itself.
[[nodiscard]] bool resolver_answers(const Endpoint& resolver);

}  // namespace spindrift
