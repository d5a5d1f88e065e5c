#pragma once

#include <map>

#include "core/crypto/x25519.hpp"
#include "core/ip/flow_table.hpp"
#include "core/runtime/yaml.hpp"

namespace spindrift {

using PublishedPort = std::pair<Protocol, std::uint16_t>;

// The setters take users' text, and throw a UserError that does not say where the text came from.
struct ServiceConfig {
  // With these, a backup fits in one control request.
  static constexpr std::size_t kMostPorts = 512;  // In each protocol, as is the next.
  static constexpr std::size_t kMostTargets = 32;
  static constexpr std::size_t kMostClients = 150;

  std::string name;               // Empty for a service that is known only by its key.
  std::string label = "unnamed";  // What this machine calls such a one.
  PortPolicy ports{};
  std::map<PublishedPort, Endpoint> targets{};
  bool is_private = false;
  std::map<std::string, DhPublic> clients{};  // By label.

  void set_name(std::string_view text);
  void set_label(std::string_view text);
  // As in 80, 53/udp, 80=8080 or 80/tcp=127.0.0.1:8080.
  void add_port(std::string_view text);
  // Makes the service private.
  void allow(std::string_view client_label, std::string_view key_token);
  void check_lets_something_in() const;
  // For what comes by command: a link-local address can be where a cloud gives out the machine's secrets.
  void check_targets_are_ordinary() const;

  // Also names its key file.
  [[nodiscard]] const std::string& id() const { return name.empty() ? label : name; }
  // In the form that add_port() reads.
  [[nodiscard]] std::vector<std::string> port_texts() const;
  bool operator==(const ServiceConfig&) const = default;
};

ServiceConfig read_service(const YamlNode& node);
std::vector<ServiceConfig> read_services(const YamlNode& list);
// As an entry of a YAML list.
std::string service_text(const ServiceConfig& service);

std::string client_key_token(const DhPublic& key);

}  // namespace spindrift
