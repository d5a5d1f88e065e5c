#include "client/daemon/desktop_relay.hpp"

#include "core/runtime/daemon/key_file.hpp"

namespace spindrift {

std::unique_ptr<RelayHost> DesktopRelay::prepare(const RelaySettings& settings,
                                                 const NetworkHistory& network) {
  if (host_) {
    if (!leaving_ && host_->settings() != settings) host_->reconfigure(settings);
    return nullptr;
  }
  // A key of its own: the relay is public, and nothing may tie it to the client's or a service's.
  const IdentitySeed seed = load_or_create_key(folder_ / "identity.key", random_);
  return std::make_unique<RelayHost>(loop_, random_, seed, network, settings, folder_);
}

void DesktopRelay::start(std::unique_ptr<RelayHost> host, Tunnel& tunnel) {
  host_ = std::move(host);
  tunnel.use_relay(host_->node());
}

void DesktopRelay::leave(Instant now, Duration grace) {
  if (host_ && !std::exchange(leaving_, true)) host_->leave(now, grace);
}

void DesktopRelay::flush() {
  if (host_) host_->flush();
}

}  // namespace spindrift
