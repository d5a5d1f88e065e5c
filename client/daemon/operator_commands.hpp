#pragma once

#include "client/daemon/live_settings.hpp"
#include "client/daemon/saved_state.hpp"
#include "core/runtime/control_protocol.hpp"

namespace spindrift {

struct ClientParts {
  Tunnel& tunnel;
  Services& services;
  LiveSettings& settings;
  const DesktopRelay& relay;
  SavedState& saved;
};

// Every control command but `status`. A request that cannot be met is a UserError.
ControlReply answer_operator(const ControlRequest& request, const ClientParts& parts);

}  // namespace spindrift
