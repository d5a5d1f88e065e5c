#pragma once

#include "dns/hook/resolver_paths.hpp"

// When another link or the global settings claim a domain as we do, systemd-resolved asks their servers too,
// and some of those queries would take the tunnel to the exit. The fence is a firewall table that refuses
// them. Both calls are harmless to repeat. Failures are UserErrors.
namespace spindrift {

void raise_resolved_fence(const ResolverPaths& paths);
// Returns whether there was one.
bool lower_resolved_fence(const ResolverPaths& paths);

}  // namespace spindrift
