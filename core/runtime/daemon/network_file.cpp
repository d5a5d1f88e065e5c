#include "core/runtime/daemon/network_file.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spindrift {
namespace {

constexpr std::int64_t kFileVersion = 1;

Authority read_authority(const YamlNode& node) {
  node.allow_keys({"key", "addresses"});
  const YamlNode key = node.required("key");
  const std::optional<PublicIdentity> identity = PublicIdentity::parse(key.text());
  if (!identity) {
    key.refuse(
        "this is not an authority's key; paste the whole line that `spindrift-relay --print-key` prints "
        "there");
  }
  return {*identity, read_public_endpoints(node.required("addresses"), 4)};
}

IpPrefix read_range(const YamlNode& node) {
  const std::optional<IpPrefix> range = IpPrefix::parse(node.text());
  if (!range || !range->address.is_v4() || range->length < 8 || range->length > 12 ||
      range->address.v4_value() << range->length != 0) {
    node.refuse(
        "ipv4_range must be the start of an IPv4 range with a length from 8 to 12, such as 10.192.0.0/10");
  }
  if (const unsigned first = range->address.octets()[0];
      first == 0 || first == 127 || first / 16 == 14 || first == 255) {
    node.refuse("this range cannot be routed; choose a private one, such as 10.192.0.0/10");
  }
  return *range;
}

}  // namespace

void check_version(const YamlNode& file) {
  const std::optional<YamlNode> version = file.optional("version");
  if (version && version->integer(1, 1'000'000) > kFileVersion) {
    version->refuse("this file is for a newer Spindrift; upgrade this one");
  }
}

std::vector<Endpoint> read_endpoints(const YamlNode& list, std::uint16_t default_port, std::size_t most) {
  std::vector<Endpoint> endpoints;
  for (const YamlNode& item : list.items()) {
    const std::optional<Endpoint> endpoint = Endpoint::parse(item.text(), default_port);
    if (!endpoint) {
      item.refuse(
          fmt::format(R"(this is not an IP address; write one such as 192.0.2.1:{0} or "[2001:db8::1]:{0}")",
                      default_port));
    }
    if (endpoints.size() == most) item.refuse(fmt::format("too many addresses; list at most {}", most));
    endpoints.push_back(*endpoint);
  }
  if (endpoints.empty()) list.refuse("the list is empty; give at least one address");
  return endpoints;
}

std::vector<Endpoint> read_public_endpoints(const YamlNode& list, std::size_t most) {
  std::vector<Endpoint> endpoints = read_endpoints(list, kDefaultPort, most);
  for (const Endpoint& endpoint : endpoints) {
    if (endpoint.address == IpAddress{} || endpoint.address == IpAddress::v4(0)) {
      list.refuse("a wildcard cannot be published; write the address at which others reach the machine");
    }
  }
  return endpoints;
}

Network read_network(const YamlNode& file) {
  check_version(file);
  file.allow_keys({"version", "name", "authorities", "ipv4_range", "puzzle_bits", "list_period"});
  Network network{.name = file.required("name").text()};
  const YamlNode authorities = file.required("authorities");
  for (const YamlNode& item : authorities.items()) {
    Authority authority = read_authority(item);
    // One signature would count for both entries.
    const auto same_signer = [&](const Authority& other) {
      return other.identity.signing == authority.identity.signing;
    };
    if (std::ranges::any_of(network.authorities, same_signer)) {
      item.refuse("this authority is listed twice; remove one entry");
    }
    if (network.authorities.size() == kMostAuthorities) {
      item.refuse(fmt::format("too many authorities; list at most {}", kMostAuthorities));
    }
    network.authorities.push_back(std::move(authority));
  }
  if (network.authorities.empty())
    authorities.refuse("a network needs an authority; add one with its key and addresses");
  if (const auto range = file.optional("ipv4_range")) network.ipv4_range = read_range(*range);
  if (const auto bits = file.optional("puzzle_bits"))
    network.puzzle_bits = static_cast<unsigned>(bits->integer(0, 24));
  if (const auto period = file.optional("list_period"))
    network.list_period = std::chrono::seconds{period->integer(1, 3600)};
  return network;
}

}  // namespace spindrift
