#pragma once

#include "client/daemon/connection.hpp"
#include "client/daemon/stored_settings.hpp"

namespace spindrift {

// Keeps the daemon in step with its config file and the stored settings. A change that throws a UserError has
// changed nothing; one that returns is on disk.
class LiveSettings {
 public:
  // `enforce` puts preferences() into force. If it throws, it is called again with the old ones.
  LiveSettings(std::filesystem::path config_file, const ClientConfig& config, std::function<void()> enforce);

  // Starts the services and the relay on a new connection. Null when that is about to go.
  void attach(Connection* connection);
  void reload();
  // A failure is kept for the status.
  void reload_on_signal();
  void change(const StoredSettings& stored);
  // With no text, the config decides again.
  void prefer(const std::string& key, const std::optional<std::string>& text);
  // If it cannot be stored this throws, and the setting in memory is then down.
  void set_down(bool down);
  // A failure to store it is only logged.
  void pin_exit(const ExitChoice& exit);

  [[nodiscard]] const std::filesystem::path& config_file() const { return config_file_; }
  [[nodiscard]] const ClientConfig& config() const { return config_; }
  // For the keys that only a restart changes.
  [[nodiscard]] const ClientConfig& config_at_start() const { return at_start_; }
  [[nodiscard]] const StoredSettings& stored() const { return stored_; }
  [[nodiscard]] const Preferences& preferences() const { return preferences_; }
  [[nodiscard]] bool wants_relay() const;
  [[nodiscard]] RelaySettings relay_settings() const {
    return stored_.relay_limits.applied_to(config_.relay_settings);
  }
  // Why an earlier `relay on` is not in force; empty if it is, or there was none.
  [[nodiscard]] const std::string& relay_failure() const { return relay_failure_; }
  // The config keys whose new values are not yet in use.
  [[nodiscard]] std::vector<std::string> needs_restart() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  void apply(const ClientConfig& config, StoredSettings stored, bool by_command);
  void adopt(ClientConfig config, StoredSettings stored);
  void try_enforcing(const ClientConfig& config, const StoredSettings& stored);
  [[nodiscard]] std::vector<ServiceConfig> merged(const ClientConfig& config,
                                                  const StoredSettings& stored) const;
  void check_keys_remain(const StoredSettings& stored) const;

  std::filesystem::path config_file_;
  std::filesystem::path stored_file_;
  std::function<void()> enforce_;
  Connection* connection_ = nullptr;
  ClientConfig at_start_;
  ClientConfig config_;
  StoredSettings stored_;
  Preferences preferences_;
  std::string reload_failure_;
  std::string relay_failure_;
};

}  // namespace spindrift
