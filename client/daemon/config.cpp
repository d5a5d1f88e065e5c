#include "client/daemon/config.hpp"

#include <algorithm>

#include "core/runtime/daemon/network_file.hpp"

namespace spindrift {
namespace {

constexpr std::uint16_t kDnsPort = 53;

Profile read_profile(const YamlNode& node) {
  const std::string name = node.choice({kFastProfile.name, kBalancedProfile.name, kStrictProfile.name});
  if (name == kFastProfile.name) return kFastProfile;
  return name == kStrictProfile.name ? kStrictProfile : kBalancedProfile;
}

std::string read_interface(const YamlNode& node) {
  std::string name = node.text();
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (name.size() > 15 || !std::ranges::all_of(name, allowed)) {
    node.refuse("this cannot name an interface; use up to 15 letters, digits, hyphens and underscores");
  }
  return name;
}

void read_relay(const YamlNode& node, ClientConfig& config) {
  config.relay = node.is_map() || node.boolean();
  if (!node.is_map()) return;
  node.allow_keys({"addresses", "port", "bandwidth", "quota", "family", "port_mapping"});
  config.relay_settings = read_relay_settings(node);
}

}  // namespace

ClientConfig read_client_config(const YamlNode& file) {
  check_version(file);
  file.allow_keys({"version", "network", "state_dir", "control_socket", "operator_group", "log_level",
                   "profile", "key_reuse", "interface", "dns", "services", "relay"});
  ClientConfig config{read_common_config(file, "spindrift")};
  if (const auto node = file.optional("profile")) config.profile = read_profile(*node);
  if (const auto node = file.optional("key_reuse")) config.profile.key_reuse = node->number(0, 1);
  if (const auto node = file.optional("interface")) config.interface = read_interface(*node);
  if (const auto dns = file.optional("dns")) {
    dns->allow_keys({"listen", "upstream"});
    if (const auto node = dns->optional("listen"))
      config.dns_listen = read_endpoints(*node, kDnsPort, 1).front();
    if (const auto node = dns->optional("upstream")) config.dns_upstream = read_endpoints(*node, kDnsPort, 8);
  }
  if (const auto node = file.optional("services")) config.services = read_services(*node);
  if (const auto node = file.optional("relay")) read_relay(*node, config);
  return config;
}

}  // namespace spindrift
