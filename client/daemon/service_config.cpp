#include "client/daemon/service_config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "client/tokens/token.hpp"
#include "client/tunnel/address_plan.hpp"
#include "core/base/reader.hpp"
#include "core/base/text.hpp"
#include "core/base/user_error.hpp"
#include "core/records/names.hpp"
#include "core/runtime/daemon/yaml_text.hpp"

namespace spindrift {
namespace {

// The name is also that of its key file.
constexpr std::size_t kLongestServiceName = 200;
constexpr std::size_t kLongestLabel = 32;

std::string checked_label(std::string_view text) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (text.empty() || text.size() > kLongestLabel || !std::ranges::all_of(text, allowed))
    throw UserError{"this cannot be a label; use up to 32 letters, digits, hyphens and underscores"};
  return to_lower(text);
}

Endpoint parse_target(std::string text, std::uint16_t published) {
  constexpr std::string_view kLocalhost = "localhost";
  if (text.starts_with(kLocalhost)) text.replace(0, kLocalhost.size(), "127.0.0.1");
  if (text.find_first_not_of("0123456789") == std::string::npos) text.insert(0, "127.0.0.1:");
  const std::optional<Endpoint> target = Endpoint::parse(text, published);
  if (!target || target->address == IpAddress{} || target->address == IpAddress::v4(0)) {
    throw UserError{
        "this is not a target; after the = write a port or an IP address with a port, as in 80=8080 or "
        "80/tcp=127.0.0.1:8080"};
  }
  return *target;
}

std::optional<Endpoint> target_of(const ServiceConfig& service, const PublishedPort& port) {
  const auto found = service.targets.find(port);
  return found == service.targets.end() ? std::nullopt : std::optional{found->second};
}

void publish(ServiceConfig& service, Protocol protocol, std::uint16_t port,
             const std::optional<Endpoint>& target) {
  std::set<std::uint16_t>& listed = protocol == Protocol::kTcp ? service.ports.tcp : service.ports.udp;
  if (!listed.insert(port).second && target_of(service, {protocol, port}) != target)
    throw UserError{fmt::format("port {} is listed twice with different targets; keep one", port)};
  if (target) service.targets.emplace(PublishedPort{protocol, port}, *target);
  const auto targets =
      std::ranges::count(service.targets, protocol, [](const auto& each) { return each.first.first; });
  if (listed.size() > ServiceConfig::kMostPorts || std::cmp_greater(targets, ServiceConfig::kMostTargets)) {
    throw UserError{fmt::format("too many ports; list at most {}, and give at most {} a target",
                                ServiceConfig::kMostPorts, ServiceConfig::kMostTargets)};
  }
}

void at(const YamlNode& node, const std::function<void()>& step) {
  try {
    step();
  } catch (const UserError& error) {
    node.refuse(error.what());
  }
}

void set_from(const YamlNode& node, ServiceConfig& service, void (ServiceConfig::*set)(std::string_view)) {
  const std::string text = node.text();
  at(node, [&] { (service.*set)(text); });
}

void read_clients(const YamlNode& node, ServiceConfig& service) {
  // A list that has been emptied must not open the service to everyone.
  service.is_private = node.has("clients");
  if (node.has("private")) {
    const YamlNode flag = node.required("private");
    if (service.is_private && !flag.boolean())
      flag.refuse("a service with `clients` is private; remove that list, or this line");
    service.is_private = flag.boolean();
  }
  const std::optional<YamlNode> clients = node.optional("clients");
  for (const YamlNode& client : clients ? clients->items() : std::vector<YamlNode>{}) {
    client.allow_keys({"label", "key"});
    const std::string label = client.required("label").text();
    const std::string key = client.required("key").text();
    at(client, [&] { service.allow(label, key); });
  }
}

}  // namespace

void ServiceConfig::set_name(std::string_view text) {
  const std::optional<std::string> canonical = canonical_name(text);
  if (!canonical || canonical->size() > kLongestServiceName) {
    throw UserError{
        "this is not a .anon name; use up to 200 letters, digits, hyphens and dots, such as "
        "www.example.anon"};
  }
  if (!is_claimable(*canonical))
    throw UserError{"this name could be mistaken for a key; keep the part before .anon under 48 letters"};
  name = *canonical;
}

void ServiceConfig::set_label(std::string_view text) {
  if (!name.empty()) throw UserError{"only a service without a name takes a label; give one or the other"};
  label = checked_label(text);
}

void ServiceConfig::add_port(std::string_view text) {
  std::string lower = to_lower(text);
  std::optional<std::string> target;
  if (const std::size_t equals = lower.find('='); equals != std::string::npos) {
    target = lower.substr(std::min(lower.find_first_not_of(' ', equals + 1), lower.size()));
    lower.erase(equals).erase(lower.find_last_not_of(' ') + 1);
  }
  const std::size_t slash = lower.find('/');
  const std::string protocol = slash == std::string::npos ? "" : lower.substr(slash);
  const auto port = static_cast<std::uint16_t>(parse_number(lower.substr(0, slash), 0xffff).value_or(0));
  if (port == 0 || (!protocol.empty() && protocol != "/tcp" && protocol != "/udp")) {
    throw UserError{
        "this is not a port; write a number from 1 to 65535, alone or as 80/tcp, 53/udp or 80=8080, and in a "
        "file several as [22, 80]"};
  }
  const std::optional<Endpoint> endpoint = target ? std::optional{parse_target(*target, port)} : std::nullopt;
  if (protocol != "/udp") publish(*this, Protocol::kTcp, port, endpoint);
  if (protocol != "/tcp") publish(*this, Protocol::kUdp, port, endpoint);
}

void ServiceConfig::allow(std::string_view client_label, std::string_view key_token) {
  const std::string checked = checked_label(client_label);
  const Bytes body = from_token(TokenKind::kClientKey, key_token);
  Reader in{body};
  const DhPublic key = in.array<32>();
  if (!in.done()) throw UserError{"this client key is from a newer Spindrift; upgrade this one"};
  for (const auto& [other_label, other_key] : clients) {
    if (other_label == checked && other_key != key)
      throw UserError{
          fmt::format("{} already has another key; deny it first, or choose another label", checked)};
    // Or denying one label would leave the client admitted.
    if (other_label != checked && other_key == key)
      throw UserError{fmt::format("this key is already admitted as {}; keep one label for it", other_label)};
  }
  if (clients.size() == kMostClients && !clients.contains(checked))
    throw UserError{fmt::format("too many clients; admit at most {}", kMostClients)};
  clients.emplace(checked, key);
  is_private = true;
}

void ServiceConfig::check_lets_something_in() const {
  if (ports == PortPolicy{}) throw UserError{"this service lets nothing in; list its ports, such as 80"};
}

void ServiceConfig::check_targets_are_ordinary() const {
  for (const char* range : {"169.254.0.0/16", "224.0.0.0/4", "255.255.255.255/32", "fe80::/10", "ff00::/8"}) {
    const IpPrefix special = IpPrefix::parse(range).value();
    for (const auto& [port, target] : targets) {
      if (!special.contains(target.address)) continue;
      throw UserError{
          fmt::format("{} is a link-local, multicast or broadcast address; give the server's own address, or "
                      "list the service in the config file",
                      target.address.to_string())};
    }
  }
}

std::vector<std::string> ServiceConfig::port_texts() const {
  std::set<std::uint16_t> numbers = ports.tcp;
  numbers.insert(ports.udp.begin(), ports.udp.end());
  std::vector<std::string> texts;
  for (const std::uint16_t port : numbers) {
    const std::optional<Endpoint> tcp = target_of(*this, {Protocol::kTcp, port});
    const std::optional<Endpoint> udp = target_of(*this, {Protocol::kUdp, port});
    const auto add = [&](std::string_view protocol, const std::optional<Endpoint>& target) {
      texts.push_back(fmt::format("{}{}{}", port, protocol, target ? '=' + target->to_string() : ""));
    };
    const bool alike = ports.tcp.contains(port) && ports.udp.contains(port) && tcp == udp;
    if (ports.tcp.contains(port)) add(alike ? "" : "/tcp", tcp);
    if (ports.udp.contains(port) && !alike) add("/udp", udp);
  }
  return texts;
}

ServiceConfig read_service(const YamlNode& node) {
  node.allow_keys({"name", "label", "ports", "ping", "private", "clients"});
  ServiceConfig service;
  if (node.has("name")) set_from(node.required("name"), service, &ServiceConfig::set_name);
  if (const auto label = node.optional("label")) set_from(*label, service, &ServiceConfig::set_label);
  if (const auto ports = node.optional("ports")) {
    for (const YamlNode& port : ports->items()) set_from(port, service, &ServiceConfig::add_port);
  }
  if (const auto ping = node.optional("ping")) service.ports.ping = ping->boolean();
  read_clients(node, service);
  at(node, [&] { service.check_lets_something_in(); });
  return service;
}

std::vector<ServiceConfig> read_services(const YamlNode& list) {
  std::vector<ServiceConfig> services;
  for (const YamlNode& item : list.items()) {
    ServiceConfig service = read_service(item);
    if (std::ranges::find(services, service.id(), &ServiceConfig::id) != services.end()) {
      item.refuse(service.name.empty()
                      ? "this service without a name is listed twice; give each a `label` of its own"
                      : "this name is listed twice; put all of its ports in one entry");
    }
    if (services.size() == AddressPlan::kMostServices)
      item.refuse(fmt::format("too many services; list at most {}", AddressPlan::kMostServices));
    services.push_back(std::move(service));
  }
  return services;
}

std::string service_text(const ServiceConfig& service) {
  std::string text = fmt::format("- {}: {}\n  private: {}\n", service.name.empty() ? "label" : "name",
                                 yaml_text(service.id()), service.is_private);
  if (!service.clients.empty()) text += "  clients:\n";
  for (const auto& [label, key] : service.clients)
    text += fmt::format("  - {{label: {}, key: {}}}\n", yaml_text(label), client_key_token(key));
  return text + fmt::format("  ports: {}\n  ping: {}\n", yaml_list(service.port_texts()), service.ports.ping);
}

std::string client_key_token(const DhPublic& key) { return to_token(TokenKind::kClientKey, key); }

}  // namespace spindrift
