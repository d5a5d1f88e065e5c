#pragma once

#include "client/daemon/config.hpp"
#include "client/daemon/desktop_relay.hpp"
#include "client/daemon/services.hpp"
#include "client/daemon/stored_settings.hpp"

namespace spindrift {

// Keeps the daemon in step with its config file and the stored settings. A change that throws a UserError has
// changed nothing; one that returns is on disk.
class LiveSettings {
 public:
  LiveSettings(std::filesystem::path config_file, const ClientConfig& config, Tunnel& tunnel,
               Services& services, DesktopRelay& relay);

  void reload();
  // A failure is kept for the status.
  void reload_on_signal();
  void change(const StoredSettings& stored);

  [[nodiscard]] const std::filesystem::path& config_file() const { return config_file_; }
  [[nodiscard]] const ClientConfig& config() const { return config_; }
  [[nodiscard]] const StoredSettings& stored() const { return stored_; }
  // Why an earlier `relay on` is not in force; empty if it is, or there was none.
  [[nodiscard]] const std::string& relay_failure() const { return relay_failure_; }
  // The config keys whose new values are not yet in use.
  [[nodiscard]] std::vector<std::string> needs_restart() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  void apply(const ClientConfig& config, StoredSettings stored, bool by_command);
  [[nodiscard]] std::vector<ServiceConfig> merged(const ClientConfig& config,
                                                  const StoredSettings& stored) const;
  void check_keys_remain(const StoredSettings& stored) const;

  std::filesystem::path config_file_;
  std::filesystem::path stored_file_;
  Tunnel& tunnel_;
  Services& services_;
  DesktopRelay& relay_;
  ClientConfig at_start_;
  ClientConfig config_;
  StoredSettings stored_;
  std::string reload_failure_;
  std::string relay_failure_;
};

}  // namespace spindrift
