#include "core/runtime/daemon/network_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/user_error.hpp"
#include "core/runtime/daemon/yaml_text.hpp"

namespace spindrift {
namespace {

constexpr std::int64_t kFileVersion = 1;

PublicIdentity read_key(const YamlNode& node) {
  const std::optional<PublicIdentity> identity = PublicIdentity::parse(node.text());
  if (!identity) {
    node.refuse(
        "this is not an authority's key; paste the whole line that `spindrift-relay --print-key` prints "
        "there");
  }
  return *identity;
}

Authority read_authority(const YamlNode& node) {
  node.allow_keys({"key", "addresses", "front_end_of"});
  Authority authority{read_key(node.required("key")),
                      read_public_endpoints(node.required("addresses"), Authority::kMostAddresses)};
  if (const auto main = node.optional("front_end_of")) authority.front_end_of = read_key(*main).signing;
  return authority;
}

std::vector<Authority> read_authorities(const YamlNode& list) {
  Network listed;
  const std::vector<YamlNode> items = list.items();
  for (const YamlNode& item : items) {
    Authority authority = read_authority(item);
    // One signature would count for both entries.
    if (listed.find(authority.identity.signing) != nullptr)
      item.refuse("this authority is listed twice; remove one entry");
    if (listed.authorities.size() == kMostAuthorities)
      item.refuse(fmt::format("too many authorities; list at most {}", kMostAuthorities));
    listed.authorities.push_back(std::move(authority));
  }
  if (items.empty()) list.refuse("a network needs an authority; add one with its key and addresses");
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (const Authority* main = listed.find(listed.authorities[i].signer());
        main == nullptr || main->front_end_of)
      items[i].refuse(
          "front_end_of names no listed authority; give the key of an entry that is no front end");
  }
  return listed.authorities;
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

void read_parameters(const YamlNode& file, Network& network) {
  if (const auto serial = file.optional("serial"))
    network.serial =
        static_cast<std::uint32_t>(serial->integer(0, std::numeric_limits<std::uint32_t>::max()));
  if (const auto range = file.optional("ipv4_range")) network.ipv4_range = read_range(*range);
  if (const auto bits = file.optional("puzzle_bits"))
    network.puzzle_bits = static_cast<unsigned>(bits->integer(0, Network::kMostPuzzleBits));
  if (const auto period = file.optional("list_period"))
    network.list_period = std::chrono::seconds{period->integer(1, 3600)};
  if (const auto cap = file.optional("weight_cap"))
    network.weight_cap_kbit = static_cast<std::uint32_t>(std::lround(cap->number(1, 1000) * 1000));
  if (const auto most = file.optional("relays_per_address"))
    network.relays_per_address = static_cast<unsigned>(most->integer(1, 255));
}

std::string authority_text(const Authority& authority, const Network& network) {
  std::string text = fmt::format("  - key: {}\n    addresses: {}\n", authority.identity.to_string(),
                                 yaml_list(authority.addresses));
  if (authority.front_end_of)
    text += fmt::format("    front_end_of: {}\n", network.find(authority.signer())->identity.to_string());
  return text;
}

bool reads_back(const std::string& text, const Network& network) {
  try {
    return read_network(parse_yaml(text, "network.yaml")).encode() == network.encode();
  } catch (const UserError&) {
    return false;
  }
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
  file.allow_keys({"version", "name", "serial", "authorities", "ipv4_range", "puzzle_bits", "list_period",
                   "weight_cap", "relays_per_address"});
  const YamlNode name = file.required("name");
  Network network{name.text(), read_authorities(file.required("authorities"))};
  read_parameters(file, network);
  // All else has been checked on its own line.
  if (const std::string_view flaw = network.flaw(); !flaw.empty()) name.refuse(flaw);
  return network;
}

std::string network_file_text(const Network& network) {
  if (const std::string_view flaw = network.flaw(); !flaw.empty()) throw UserError{std::string{flaw}};
  std::string text = fmt::format("version: {}\nname: {}\nserial: {}\nauthorities:\n", kFileVersion,
                                 yaml_text(network.name), network.serial);
  for (const Authority& authority : network.authorities) text += authority_text(authority, network);
  text += fmt::format(
      "ipv4_range: {}\npuzzle_bits: {}\nlist_period: {}\nweight_cap: {:.7g}\nrelays_per_address: {}\n",
      network.ipv4_range.to_string(), network.puzzle_bits, network.list_period / 1s,
      network.weight_cap_kbit / 1000.0, network.relays_per_address);
  if (!reads_back(text, network)) throw UserError{"a network's name must be printable text in UTF-8"};
  return text;
}

}  // namespace spindrift
