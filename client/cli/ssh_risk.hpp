#pragma once

#include "client/daemon/preferences.hpp"

namespace spindrift {

// What decides whether a peer can go on talking to this machine.
struct Reachability {
  bool up = true;
  bool has_interface = true;
  Preferences settings{};
};

enum class PeerPlace : std::uint8_t { kOverlay, kLan, kElsewhere };

[[nodiscard]] bool cuts_off(const IpAddress& peer, PeerPlace place, const Reachability& before,
                            const Reachability& after);

}  // namespace spindrift
