#pragma once

#include "core/runtime/control_protocol.hpp"

namespace spindrift {

// Answers `logs`, and refuses all but operators.
ControlReply logs_reply(const ControlRequest& request);

}  // namespace spindrift
