#pragma once

#include "core/records/exit_policy.hpp"
#include "core/runtime/yaml.hpp"

namespace spindrift {

// What an operator says of an exit.
struct ExitSettings {
  static constexpr std::size_t kMostResolvers = 8;

  ExitPolicy policy;  // But for its IP versions.
  // If unset, whether the machine has a route.
  std::optional<bool> ipv4{};
  std::optional<bool> ipv6{};
  std::vector<Endpoint> resolvers{};  // If empty, the system's.
  std::string interface = "spindrift-exit";

  bool operator==(const ExitSettings&) const = default;
};

// Reads the value of `exit`. Empty if that is `false`.
std::optional<ExitSettings> read_exit_settings(const YamlNode& node);

}  // namespace spindrift
