#include "relay/directory/leases.hpp"

#include "core/base/overloaded.hpp"
#include "core/records/names.hpp"

namespace spindrift {

Reply Leases::claim(WallTime now, const Claim& claim) {
  const VerifyKey& service = claim.identity.signing;
  const auto taken = [&](const LookUpRequest::Subject& subject) {
    const std::optional<StoredLease> holder = find(now, subject);
    return holder && holder->service != service;
  };
  if ((!claim.name.empty() && taken(claim.name)) || taken(ipv6_of(service))) return {Status::kTaken};

  const std::optional<StoredLease> held = store_.lease_by_key(service);
  const bool keeps_address = held && network_.is_lease(held->ipv4);
  const std::optional<std::uint32_t> ipv4 = keeps_address ? held->ipv4 : free_address(now);
  if (!ipv4) return {Status::kFull};
  // To the day, so that a lease does not tell when its service last started.
  const Lease lease{claim, *ipv4, std::chrono::floor<std::chrono::days>(now) + kLife};
  Bytes document = lease.to_document().sign(key_).encode();
  if (!held || held->document != document) {
    store_.put_lease({service, claim.name, *ipv4, ipv6_of(service), lease.expires, document});
  }
  return {.document = std::move(document)};
}

std::optional<StoredLease> Leases::find(WallTime now, const LookUpRequest::Subject& subject) {
  std::optional<StoredLease> lease =
      std::visit(Overloaded{[&](const std::string& name) { return store_.lease_by_name(name); },
                            [&](const VerifyKey& key) { return store_.lease_by_key(key); },
                            [&](const IpAddress& address) { return store_.lease_by_address(address); }},
                 subject);
  return lease && lease->expires > now ? lease : std::nullopt;
}

std::optional<std::uint32_t> Leases::free_address(WallTime now) {
  constexpr int kTries = 64;
  for (int i = 0; i < kTries; ++i) {
    const auto offset = network_.local_size() + random_.below(network_.range_size() - network_.local_size());
    const auto address = static_cast<std::uint32_t>(network_.ipv4_range.address.v4_value() + offset);
    // Some programs refuse what looks like a network or broadcast address.
    const bool plain = address % 256 != 0 && address % 256 != 255;
    if (plain && !find(now, IpAddress::v4(address))) return address;
  }
  return std::nullopt;
}

}  // namespace spindrift
