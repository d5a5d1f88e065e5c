#pragma once

#include "core/records/messages.hpp"
#include "relay/directory/store.hpp"

namespace spindrift {

// Gives each name and address to the first key that claims it, for as long as that key renews the claim.
class Leases {
 public:
  static constexpr Duration kLife = 90 * 24h;

  Leases(const SigningKey& key, const Network& network, Store& store, Random& random)
      : key_{key}, network_{network}, store_{store}, random_{random} {}

  Reply claim(WallTime now, const Claim& claim);
  std::optional<StoredLease> find(WallTime now, const LookUpRequest::Subject& subject);

 private:
  std::optional<std::uint32_t> free_address(WallTime now);

  const SigningKey& key_;
  const Network& network_;
  Store& store_;
  Random& random_;
};

}  // namespace spindrift
