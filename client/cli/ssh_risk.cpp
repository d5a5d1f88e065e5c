#include "client/cli/ssh_risk.hpp"

#include <algorithm>

namespace spindrift {
namespace {

bool is_reachable(const IpAddress& peer, PeerPlace place, const Reachability& state) {
  const Preferences& settings = state.settings;
  const bool blocks = settings.lockdown || (state.up && !settings.exit.is_off() && settings.exit_for_all);
  if (!blocks || !state.has_interface || peer.is_loopback()) return true;
  return (place == PeerPlace::kLan && settings.lan) ||
         std::ranges::any_of(settings.bypass, [&](const IpPrefix& prefix) { return prefix.contains(peer); });
}

}  // namespace

bool cuts_off(const IpAddress& peer, PeerPlace place, const Reachability& before, const Reachability& after) {
  // A change of profile makes the daemon connect afresh.
  if (place == PeerPlace::kOverlay)
    return !after.up || before.settings.profile.name != after.settings.profile.name;
  return is_reachable(peer, place, before) && !is_reachable(peer, place, after);
}

}  // namespace spindrift
