#pragma once

#include "client/tunnel/address_plan.hpp"
#include "core/node/resolver.hpp"
#include "core/records/names.hpp"
#include "dns/server.hpp"

namespace spindrift {

// What local programs are told of a look-up. `ipv6` is whether their interface has it.
inline AnonAnswer dns_answer(const AddressPlan& plan, Resolver::Outcome outcome, const Lease* lease,
                             bool ipv6) {
  using Answer = AnonAnswer::Status;
  if (lease == nullptr)
    return {outcome == Resolver::Outcome::kNotFound ? Answer::kNoSuchName : Answer::kFailed};
  return {Answer::kFound, plan.of_lease(lease->ipv4),
          ipv6 && lease->claim.ipv6 ? std::optional{ipv6_of(lease->claim.identity.signing)} : std::nullopt};
}

}  // namespace spindrift
