#pragma once

#include "core/records/network.hpp"
#include "core/runtime/yaml.hpp"
#include "relay/host/port_mapper.hpp"
#include "relay/host/quota.hpp"

namespace spindrift {

inline constexpr Duration kDefaultExitGrace = 30s;

// What an operator says of a relay, whichever program runs it.
struct RelaySettings {
  static constexpr std::size_t kLongestFamily = 64;

  std::uint16_t port = kDefaultPort;
  std::vector<Endpoint> addresses{};  // IPv4, then perhaps IPv6, on `port`. If empty, they are found out.
  double bits_per_second = 0;         // Zero means no cap.
  std::optional<QuotaSettings> quota{};
  std::string family{};
  MappingMode port_mapping = MappingMode::kOff;

  bool operator==(const RelaySettings&) const = default;
};

// Reads `addresses`, `port`, `bandwidth`, `quota`, `family` and `port_mapping`. The caller does allow_keys().
RelaySettings read_relay_settings(const YamlNode& node);

}  // namespace spindrift
