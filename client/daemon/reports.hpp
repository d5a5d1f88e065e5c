#pragma once

#include <nlohmann/json_fwd.hpp>

#include "client/tunnel/tunnel.hpp"
#include "relay/host/settings.hpp"

namespace spindrift {

// What the daemon knows of the machine, and the tunnel does not.
struct MachineState {
  Instant now;
  WallTime wall_clock;
  std::string interface;
  std::vector<std::string> warnings;
};

std::string_view describe(Overlay::Progress progress);
nlohmann::json service_report(const Hosting::Hosted& hosted);
nlohmann::json status_report(const Tunnel& tunnel, const MachineState& machine);
nlohmann::json relay_settings_report(bool on, const RelaySettings& settings);

}  // namespace spindrift
