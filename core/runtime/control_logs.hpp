#pragma once

#include "core/runtime/control_protocol.hpp"

namespace spindrift {

// Tells this process from an earlier one.
const std::string& process_instance();

// Answers `logs`, and refuses all but operators.
ControlReply logs_reply(const ControlRequest& request);

}  // namespace spindrift
