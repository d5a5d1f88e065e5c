#include "relay/host/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/user_error.hpp"
#include "core/records/descriptor.hpp"
#include "core/runtime/daemon/network_file.hpp"

namespace spindrift {
namespace {

std::vector<Endpoint> read_addresses(const YamlNode& node, std::uint16_t default_port) {
  read_public_endpoints(node, Descriptor::kMostAddresses);  // It refuses a wildcard.
  std::vector<Endpoint> addresses = read_endpoints(node, default_port, Descriptor::kMostAddresses);
  if (!addresses.front().address.is_v4()) std::ranges::reverse(addresses);
  if (!addresses.front().address.is_v4() || (addresses.size() > 1 && addresses.back().address.is_v4())) {
    node.refuse(
        "relays reach each other over IPv4; list one IPv4 address, and at most one IPv6 address for clients");
  }
  if (addresses.front().port != addresses.back().port)
    node.refuse("the ports differ; use one for both addresses");
  return addresses;
}

bool is_lone_value(const YamlNode& node) {
  try {
    return !node.text().empty();
  } catch (const UserError&) {
    return false;
  }
}

QuotaSettings read_quota(const YamlNode& node) {
  if (is_lone_value(node)) node.refuse("a quota needs its unit; write one such as `quota: {gigabytes: 500}`");
  node.allow_keys({"gigabytes", "reset_day", "when_low"});
  const double gigabytes = node.required("gigabytes").number(0.001, 100'000'000);
  QuotaSettings quota{static_cast<std::uint64_t>(std::llround(gigabytes * 1e9))};
  if (const auto day = node.optional("reset_day"))
    quota.reset_day = static_cast<unsigned>(day->integer(1, 31));
  if (const auto low = node.optional("when_low"); low && low->choice({"slow", "withdraw"}) == "withdraw")
    quota.when_low = QuotaSettings::WhenLow::kWithdraw;
  return quota;
}

MappingMode read_mapping_mode(const YamlNode& node) {
  const std::string word = node.choice({"true", "false", "upnp", "nat-pmp", "yes", "no", "on", "off"});
  if (word == "upnp") return MappingMode::kUpnp;
  if (word == "nat-pmp") return MappingMode::kNatPmp;
  return node.boolean() ? MappingMode::kAny : MappingMode::kOff;
}

std::string read_family(const YamlNode& node) {
  std::string family = node.text();
  if (family.size() > RelaySettings::kLongestFamily)
    node.refuse(fmt::format("this name is too long; use at most {} bytes", RelaySettings::kLongestFamily));
  return family;
}

}  // namespace

RelaySettings read_relay_settings(const YamlNode& node) {
  RelaySettings settings;
  const std::optional<YamlNode> port = node.optional("port");
  if (port) settings.port = static_cast<std::uint16_t>(port->integer(1, 65535));
  if (const auto addresses = node.optional("addresses")) {
    settings.addresses = read_addresses(*addresses, settings.port);
    if (port && settings.port != settings.addresses.front().port)
      port->refuse("`addresses` gives another port; make them the same, or remove this line");
    settings.port = settings.addresses.front().port;
  }
  if (const auto rate = node.optional("bandwidth")) settings.bits_per_second = rate->number(0.1, 1e6) * 1e6;
  if (const auto quota = node.optional("quota")) settings.quota = read_quota(*quota);
  if (const auto family = node.optional("family")) settings.family = read_family(*family);
  if (const auto mode = node.optional("port_mapping")) settings.port_mapping = read_mapping_mode(*mode);
  return settings;
}

}  // namespace spindrift
