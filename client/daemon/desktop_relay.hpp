#pragma once

#include "client/tunnel/tunnel.hpp"
#include "relay/host/relay_host.hpp"

namespace spindrift {

// The relay that a client may run beside itself. The tunnel's links hold this and not the host, which is
// replaced when a relay that has left is turned on again.
class DesktopRelay final : public OwnRelay {
 public:
  DesktopRelay(EventLoop& loop, Random& random, std::filesystem::path folder)
      : loop_{loop}, random_{random}, folder_{std::move(folder)} {}

  // Reconfigures the running relay, or returns a new one for start(). Throws UserError.
  [[nodiscard]] std::unique_ptr<RelayHost> prepare(const RelaySettings& settings,
                                                   const NetworkHistory& network);
  void start(std::unique_ptr<RelayHost> host, Tunnel& tunnel);
  void leave(Instant now, Duration grace = kDefaultExitGrace);
  // Calls off a leave() that is still under way.
  void stay();
  // Leaves for good, as the daemon is stopping.
  void retire(Instant now, Duration grace);

  Instant poll(Instant now) { return host_ ? host_->poll(now) : kNever; }
  void flush();

  // Null if it was never started, or could not start again.
  [[nodiscard]] const RelayHost* host() const { return host_.get(); }
  [[nodiscard]] bool is_running() const { return host_ && !host_->has_left(); }
  [[nodiscard]] bool needs_restart_for(const RelaySettings& wanted) const {
    return host_ && host_->settings().port != wanted.port;
  }

 private:
  [[nodiscard]] RelayId id() const override { return id_; }
  [[nodiscard]] bool carries_cells() const override { return host_ && host_->node().carries_cells(); }
  [[nodiscard]] Instant last_heard() const override { return host_ ? host_->node().last_heard() : kLongAgo; }
  [[nodiscard]] const RelayTable& relays() const override {
    return host_ ? host_->node().relays() : no_relays_;
  }
  void send_own(Instant now, RelayId next, CellView cell) override;
  void on_cell(Catcher catcher) override;

  EventLoop& loop_;
  Random& random_;
  std::filesystem::path folder_;
  std::unique_ptr<RelayHost> host_;
  RelayId id_{};
  RelayTable no_relays_;
  bool retired_ = false;
};

}  // namespace spindrift
