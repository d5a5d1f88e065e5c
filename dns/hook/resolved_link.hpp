#pragma once

#include <string>

// systemd-resolved keeps settings by link, and drops them with it. The TUN goes with the process, so the hook
// has a link of its own, which stays and carries nothing. Failures are UserErrors.
namespace spindrift {

// Makes or mends it, and returns its index.
int ensure_resolved_link(const std::string& name);
// Returns whether there was one.
bool remove_resolved_link(const std::string& name);

}  // namespace spindrift
