#pragma once

#include "client/daemon/service_config.hpp"
#include "core/records/identity.hpp"

namespace spindrift {

// What operators have set by command. The daemon keeps it in its state folder, and never edits its config.
struct StoredSettings {
  std::vector<ServiceConfig> services;
  std::optional<bool> relay;  // Overrides the config.

  // Empty if there is no such file.
  static StoredSettings load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;
  bool operator==(const StoredSettings&) const = default;
};

// All that another machine needs to take a service over.
struct ServiceBackup {
  IdentitySeed seed;
  ServiceConfig service;

  // Throws UserError.
  static ServiceBackup parse(std::string_view text);
  [[nodiscard]] std::string to_text() const;
};

}  // namespace spindrift
