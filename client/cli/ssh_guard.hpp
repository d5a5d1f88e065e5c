#pragma once

#include "client/cli/commands.hpp"

// Each throws UserError if the change would cut the caller's SSH session, unless they have accepted that.
namespace spindrift {

void guard_ssh(const CliInvocation& invocation, bool up);
void guard_ssh(const CliInvocation& invocation, const std::string& key, const std::string& value);

}  // namespace spindrift
