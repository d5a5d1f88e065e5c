#include "client/daemon/config.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/records/names.hpp"
#include "core/runtime/daemon/network_file.hpp"

namespace spindrift {
namespace {

constexpr std::uint16_t kDnsPort = 53;
// The name is also that of its key file.
constexpr std::size_t kLongestServiceName = 200;

void read_port(const YamlNode& node, PortPolicy& policy) {
  const std::string text = to_lower(node.text());
  const std::size_t slash = text.find('/');
  const std::string protocol = slash == std::string::npos ? "" : text.substr(slash);
  const std::optional<std::uint64_t> port = parse_number(text.substr(0, slash), 0xffff);
  if (!port || *port == 0 || (!protocol.empty() && protocol != "/tcp" && protocol != "/udp")) {
    node.refuse(
        "this is not a port; write a number from 1 to 65535, alone or as 80/tcp or 53/udp, and several as "
        "[22, 80]");
  }
  if (protocol != "/udp") policy.tcp.insert(static_cast<std::uint16_t>(*port));
  if (protocol != "/tcp") policy.udp.insert(static_cast<std::uint16_t>(*port));
}

ServiceConfig read_service(const YamlNode& node) {
  node.allow_keys({"name", "ports", "ping"});
  const YamlNode name_node = node.required("name");
  const std::optional<std::string> name = canonical_name(name_node.text());
  if (!name || name->size() > kLongestServiceName) {
    name_node.refuse(
        "this is not a .anon name; use up to 200 letters, digits, hyphens and dots, such as "
        "www.example.anon");
  }
  if (!is_claimable(*name))
    name_node.refuse("this name could be mistaken for a key; keep the part before .anon under 48 letters");
  ServiceConfig service{*name, {}};
  if (const auto ports = node.optional("ports")) {
    for (const YamlNode& port : ports->items()) read_port(port, service.ports);
  }
  if (const auto ping = node.optional("ping")) service.ports.ping = ping->boolean();
  if (service.ports.tcp.empty() && service.ports.udp.empty() && !service.ports.ping) {
    node.refuse("this service lets nothing in; list its ports, such as `ports: [80]`");
  }
  return service;
}

std::vector<ServiceConfig> read_services(const YamlNode& list) {
  std::vector<ServiceConfig> services;
  for (const YamlNode& item : list.items()) {
    ServiceConfig service = read_service(item);
    if (std::ranges::find(services, service.name, &ServiceConfig::name) != services.end()) {
      item.refuse("this name is listed twice; put all of its ports in one entry");
    }
    if (services.size() == ClientConfig::kMostServices) {
      item.refuse(fmt::format("too many services; list at most {}", ClientConfig::kMostServices));
    }
    services.push_back(std::move(service));
  }
  return services;
}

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

}  // namespace

ClientConfig read_client_config(const YamlNode& file) {
  check_version(file);
  file.allow_keys({"version", "network", "state_dir", "control_socket", "operator_group", "log_level",
                   "profile", "key_reuse", "interface", "dns", "services"});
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
  return config;
}

}  // namespace spindrift
