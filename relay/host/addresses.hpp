#pragma once

#include <functional>

#include "relay/host/settings.hpp"

namespace spindrift {

struct FoundAddresses {
  std::vector<Endpoint> addresses{};
  std::string problem{};  // Why there are none, with the fix.
};

bool is_public(const IpAddress& address);

using SourceAddress = std::function<std::optional<IpAddress>(const Endpoint& peer)>;

// Where others reach a relay: at the configured addresses, or else the router's mapped port, or else the
// machine's own addresses. A private address will do only in a network whose authorities have such addresses.
FoundAddresses find_addresses(const RelaySettings& settings, const Mapping& mapping, const Network& network,
                              const SourceAddress& source_towards);

}  // namespace spindrift
