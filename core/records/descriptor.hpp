#pragma once

#include <memory>

#include "core/base/address.hpp"
#include "core/cell/onion_keys.hpp"
#include "core/records/identity.hpp"

namespace spindrift {

// How to reach a relay and build slots for it, under its own signature. Only a verified one can exist.
class Descriptor {
 public:
  using Ptr = std::shared_ptr<const Descriptor>;
  static constexpr std::size_t kMostAddresses = 2;
  static constexpr std::size_t kMostBytes = 1024;

  static Ptr sign(const Identity& identity, const std::vector<Endpoint>& addresses,
                  const OnionSchedule& onion, WallTime now);
  // Null if it is malformed or its signature fails.
  static Ptr parse(ByteView bytes);

  RelayId id{};
  PublicIdentity identity;
  WallTime published{};
  std::vector<Endpoint> addresses;  // The first is IPv4, which relays use among themselves.
  OnionSchedule onion;
  Bytes encoded;

 private:
  Descriptor() = default;
};

}  // namespace spindrift
