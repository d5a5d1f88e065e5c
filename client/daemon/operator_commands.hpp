#pragma once

#include "client/daemon/client.hpp"
#include "core/runtime/control_protocol.hpp"

namespace spindrift {

// Every control command but `status` and `logs`. A request that cannot be met is a UserError.
ControlReply answer_operator(const ControlRequest& request, Client& client);

}  // namespace spindrift
