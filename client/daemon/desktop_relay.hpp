#pragma once

#include "client/tunnel/tunnel.hpp"
#include "relay/host/relay_host.hpp"

namespace spindrift {

// The relay that a client may run beside itself. It can be started and seen off live, once.
class DesktopRelay {
 public:
  DesktopRelay(EventLoop& loop, Random& random, std::filesystem::path folder)
      : loop_{loop}, random_{random}, folder_{std::move(folder)} {}

  // Reconfigures the running relay, or returns a new one for start(). Throws UserError.
  [[nodiscard]] std::unique_ptr<RelayHost> prepare(const RelaySettings& settings,
                                                   const NetworkHistory& network);
  void start(std::unique_ptr<RelayHost> host, Tunnel& tunnel);
  void leave(Instant now, Duration grace = kDefaultExitGrace);

  Instant poll(Instant now) { return host_ ? host_->poll(now) : kNever; }
  void flush();

  // Null if it was never started.
  [[nodiscard]] const RelayHost* host() const { return host_.get(); }
  [[nodiscard]] bool is_running() const { return host_ && !host_->has_left(); }
  [[nodiscard]] bool needs_restart_for(const RelaySettings& wanted) const {
    return host_ && (leaving_ || host_->settings().port != wanted.port);
  }

 private:
  EventLoop& loop_;
  Random& random_;
  std::filesystem::path folder_;
  std::unique_ptr<RelayHost> host_;
  bool leaving_ = false;
};

}  // namespace spindrift
