#pragma once

#include <nlohmann/json_fwd.hpp>

#include "client/tunnel/tunnel.hpp"

namespace spindrift {

// It names no exit, so it may be logged.
std::string_view describe(Outlet::State state);
// `outlet` is null while the daemon is down.
nlohmann::json exit_report(const ExitChoice& choice, const Outlet* outlet);
std::vector<std::string> exit_warnings(const Outlet& outlet, bool routes_everything);
nlohmann::json exits_report(const Tunnel& tunnel);
nlohmann::json relays_report(const RelayTable& relays);

}  // namespace spindrift
