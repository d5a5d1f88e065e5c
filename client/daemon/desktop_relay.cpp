#include "client/daemon/desktop_relay.hpp"

#include "core/runtime/daemon/key_file.hpp"

namespace spindrift {

std::unique_ptr<RelayHost> DesktopRelay::prepare(const RelaySettings& settings,
                                                 const NetworkHistory& network) {
  if (retired_) return nullptr;
  if (is_running()) {
    if (host_->settings() != settings) host_->reconfigure(settings);
    return nullptr;
  }
  host_.reset();  // It holds the port, and the quota's count.
  // A key of its own: the relay is public, and nothing may tie it to the client's or a service's.
  const IdentitySeed seed = load_or_create_key(folder_ / "identity.key", random_);
  return std::make_unique<RelayHost>(loop_, random_, seed, network, settings, folder_);
}

void DesktopRelay::start(std::unique_ptr<RelayHost> host, Tunnel& tunnel) {
  host_ = std::move(host);
  id_ = host_->node().id();
  tunnel.use_relay(*this);
}

void DesktopRelay::leave(Instant now, Duration grace) {
  if (host_) host_->leave(now, grace);
}

void DesktopRelay::stay() {
  if (host_ && !retired_) host_->stay();
}

void DesktopRelay::retire(Instant now, Duration grace) {
  retired_ = true;
  leave(now, grace);
}

void DesktopRelay::send_own(Instant now, RelayId next, CellView cell) {
  if (host_) host_->node().send_own(now, next, cell);
}

void DesktopRelay::on_cell(Catcher catcher) {
  if (host_) host_->node().on_cell(std::move(catcher));
}

void DesktopRelay::flush() {
  if (host_) host_->flush();
}

}  // namespace spindrift
