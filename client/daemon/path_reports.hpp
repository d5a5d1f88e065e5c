#pragma once

#include <nlohmann/json_fwd.hpp>

#include "client/tunnel/tunnel.hpp"

namespace spindrift {

// Keeps the reply of a busy service readable, and inside the control socket's limit.
inline constexpr std::size_t kMostReportedTrees = 256;

// Sessions are left out beyond `most` trees.
nlohmann::json paths_report(const Tunnel& tunnel, std::size_t most);

}  // namespace spindrift
