#pragma once

#include "client/daemon/config.hpp"
#include "core/records/identity.hpp"

namespace spindrift {

// The limits of a client's relay that were set by command. Zero lifts the config's.
struct RelayLimits {
  std::optional<double> bandwidth{};  // In Mbit/s.
  std::optional<double> quota{};      // In gigabytes a month.

  static RelayLimits of(const RelaySettings& settings);
  // Throws UserError if one is out of range.
  void check() const;
  [[nodiscard]] RelaySettings applied_to(RelaySettings settings) const;
  bool operator==(const RelayLimits&) const = default;
};

// What operators have set by command. The daemon keeps it in its state folder, and never edits its config.
struct StoredSettings {
  std::vector<ServiceConfig> services;
  std::optional<bool> relay;  // Overrides the config, as do the next.
  Preferences::Values preferences{};
  // The key that an exit which was chosen only by name was first found to have.
  ExitChoice pinned_exit{};
  bool down = false;
  RelayLimits relay_limits{};

  // Empty if there is no such file.
  static StoredSettings load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;
  bool operator==(const StoredSettings&) const = default;
};

inline std::filesystem::path stored_settings_file(const CommonConfig& config) {
  return config.state_dir / "settings.yaml";
}

// All that another machine needs to take a service over.
struct ServiceBackup {
  IdentitySeed seed;
  ServiceConfig service;

  // Throws UserError.
  static ServiceBackup parse(std::string_view text);
  [[nodiscard]] std::string to_text() const;
};

}  // namespace spindrift
