#pragma once

#include "client/cli/outcome.hpp"

// What a daemon that has gone leaves behind on purpose.
namespace spindrift {

// Nothing if the caller may not look.
std::optional<bool> kill_switch_in_kernel();

Outcome clean_up(const CliInvocation& invocation);

}  // namespace spindrift
