#pragma once

#include "client/system/shield.hpp"
#include "client/system/surroundings.hpp"

// The routing table and rules that lead everything into the tunnel. They come before the main table, so no
// route that DHCP puts there can win. They only steer: what may leave is the firewall's decision.
namespace spindrift {

// Sets them up, or takes them away if the plan has no use for them. Throws UserError.
void apply_policy_routing(const ShieldPlan& plan, const Surroundings& surroundings);

// A text that changes when they do. Throws UserError.
std::string describe_policy_routing();

}  // namespace spindrift
