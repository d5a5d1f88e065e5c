#pragma once

#include <nlohmann/json_fwd.hpp>

#include "client/daemon/live_settings.hpp"
#include "client/system/shield.hpp"

namespace spindrift {

// The client on this machine, up or down. It keeps the firewall, the system's resolver and the connection in
// step with the settings, in an order that leaks nothing.
class Client {
 public:
  static constexpr Duration kIdentityGap = 10s;

  // Each of these throws UserError.
  Client(EventLoop& loop, const std::filesystem::path& config_file, const ClientConfig& config);
  void up();
  // Returns a warning if the next start will not know that it was left down.
  std::optional<std::string> down();
  // Starts afresh, with the kill switch left in force.
  void reconnect();
  // Returns how many sessions it has ended.
  std::size_t new_identity(Instant now);

  Instant poll(Instant now);
  void begin_stop(Instant now);
  [[nodiscard]] bool may_stop() const { return !connection_ || !connection_->relay().is_running(); }
  // Undoes all but a kill switch.
  void stop();

  [[nodiscard]] LiveSettings& settings() { return settings_; }
  [[nodiscard]] bool is_up() const { return connection_ != nullptr; }
  // Throws UserError while it is down.
  [[nodiscard]] Connection& connection() const;
  [[nodiscard]] nlohmann::json status() const;

 private:
  void connect();
  void disconnect();
  void unhook();
  void enforce();
  void enforce_shield(bool is_down);
  void remember_exit_key();
  void forget_last_exits_answers();
  [[nodiscard]] std::string_view protection() const;
  [[nodiscard]] nlohmann::json dns_report() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

  EventLoop& loop_;
  // With no interface the daemon touches nothing of the machine's, which may be another daemon's.
  bool owns_machine_;
  LiveSettings settings_;
  std::optional<ShieldKeeper> shield_;
  std::optional<ResolverHook> hook_;
  std::string unhook_failure_;
  std::string network_name_;
  std::unique_ptr<Connection> connection_;
  Instant next_identity_ = kLongAgo;
  std::optional<RelayId> resolving_exit_;
};

// Raises the kill switch if the settings call for it, and returns whether they do. Throws UserError.
bool block_if_wanted(const std::filesystem::path& config_file);

}  // namespace spindrift
