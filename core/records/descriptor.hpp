#pragma once

#include <memory>

#include "core/base/address.hpp"
#include "core/cell/onion_keys.hpp"
#include "core/records/exit_policy.hpp"
#include "core/records/identity.hpp"

namespace spindrift {

// How to reach a relay and build slots for it, under its own signature. Only a verified one can exist.
class Descriptor {
 public:
  using Ptr = std::shared_ptr<const Descriptor>;
  static constexpr std::size_t kMostAddresses = 2;
  static constexpr std::size_t kMostBytes = 1024;
  // An authority keeps the mean below this, so that those of a full list fit in one reply.
  static constexpr std::size_t kMostMeanBytes = 320;

  static Ptr sign(const Identity& identity, const std::vector<Endpoint>& addresses,
                  const OnionSchedule& onion, WallTime now,
                  const std::optional<ExitPolicy>& exit = std::nullopt);
  // Null if it is malformed or its signature fails.
  static Ptr parse(ByteView bytes);

  // A descriptor that differs from the one before by one new onion key travels as a patch of half the size.
  // Empty if this one does not follow `earlier` in that way.
  [[nodiscard]] Bytes patch_from(const Descriptor& earlier) const;
  // Null if the patch is not for this descriptor.
  [[nodiscard]] Ptr patched(ByteView patch) const;
  struct PatchLabel {
    RelayId id;
    WallTime published;
  };
  // Empty if the bytes are no patch. Unverified.
  static std::optional<PatchLabel> label_of(ByteView patch);

  RelayId id{};
  PublicIdentity identity;
  WallTime published{};
  std::vector<Endpoint> addresses;  // The first is IPv4, which relays use among themselves.
  OnionSchedule onion;
  std::shared_ptr<const ExitPolicy> exit;  // Null unless it is an exit.
  Bytes encoded;

 private:
  Descriptor() = default;
  [[nodiscard]] Bytes with_patch(ByteView patch) const;
};

}  // namespace spindrift
