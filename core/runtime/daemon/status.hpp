#pragma once

#include <nlohmann/json.hpp>

#include "core/base/drops.hpp"
#include "core/runtime/control_protocol.hpp"

namespace spindrift {

inline nlohmann::json drops_json(const DropCounts& drops) {
  nlohmann::json counts = nlohmann::json::object();
  for (std::size_t i = 0; i < kDropNames.size(); ++i)
    counts[std::string{kDropNames[i]}] = drops[static_cast<Drop>(i)];
  return counts;
}

// Anyone may see the state; the rest is for operators.
inline ControlReply status_reply(const ControlRequest& request, std::string_view role,
                                 nlohmann::json status) {
  if (!request.is_operator) status = {{"state", status.at("state")}};
  status["role"] = role;
  status["daemon_version"] = SPINDRIFT_VERSION;
  return ControlReply::result(status);
}

}  // namespace spindrift
