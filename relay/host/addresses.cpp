#include "relay/host/addresses.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spindrift {

bool is_public(const IpAddress& address) {
  const auto within = [&](std::string_view range) { return IpPrefix::parse(range)->contains(address); };
  if (!address.is_v4()) return within("2000::/3");
  return std::ranges::none_of(
      std::array{"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
                 "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3"},
      within);
}

namespace {

std::vector<Endpoint> authorities_over(const Network& network, bool v4) {
  std::vector<Endpoint> found;
  for (const Authority& authority : network.authorities) {
    std::ranges::copy_if(authority.addresses, std::back_inserter(found),
                         [&](const Endpoint& each) { return each.address.is_v4() == v4; });
  }
  return found;
}

bool reaches(const Endpoint& authority, const IpAddress& address) {
  return address != IpAddress::v4(0) && (is_public(address) || !is_public(authority.address));
}

// The socket is bound to every address, so this is also the one that its answers come from.
std::optional<IpAddress> own_address(const Network& network, bool v4, const SourceAddress& source_towards) {
  for (const Endpoint& authority : authorities_over(network, v4)) {
    const std::optional<IpAddress> source = source_towards(authority);
    if (source && reaches(authority, *source)) return source;
  }
  return std::nullopt;
}

FoundAddresses mapped_address(const Endpoint& external, const Network& network) {
  const auto can_reach = [&](const Endpoint& authority) { return reaches(authority, external.address); };
  if (std::ranges::any_of(authorities_over(network, true), can_reach)) return {{external}};
  return {.problem = fmt::format(
              "the router's own address, {}, is not public, so there is another NAT beyond it; ask the "
              "provider for a public IPv4 address",
              external.address.to_string())};
}

}  // namespace

FoundAddresses find_addresses(const RelaySettings& settings, const Mapping& mapping, const Network& network,
                              const SourceAddress& source_towards) {
  if (!settings.addresses.empty()) return {settings.addresses};
  const std::optional<IpAddress> v4 = own_address(network, true, source_towards);
  const bool may_be_behind_router = settings.port_mapping != MappingMode::kOff && !(v4 && is_public(*v4));
  if (may_be_behind_router) {
    if (mapping.external) return mapped_address(*mapping.external, network);
    if (mapping.problem.empty()) return {.problem = "asking the router to forward a port"};
    if (!v4) return {.problem = mapping.problem};
  }
  if (!v4) {
    return {
        .problem = fmt::format(
            "this machine has no public IPv4 address; set `port_mapping: true`, or forward UDP port {} in "
            "the router and put the router's address in `addresses`",
            settings.port)};
  }
  FoundAddresses found{{{*v4, settings.port}}};
  if (const auto v6 = own_address(network, false, source_towards))
    found.addresses.push_back({*v6, settings.port});
  return found;
}

}  // namespace spindrift
