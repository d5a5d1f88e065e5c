#pragma once

#include <optional>

#include "core/crypto/secret.hpp"

namespace spindrift {

using DhPublic = ByteArray<32>;
using DhSecret = Secret<struct DhSecretPurpose, 32>;
using SharedSecret = Secret<struct SharedSecretPurpose, 32>;

struct DhKeyPair {
  DhSecret secret;
  DhPublic public_key{};

  static DhKeyPair generate(Random& random);
  static DhKeyPair from_secret(const DhSecret& secret);
};

// Empty when the result is zero, as it is for a point of low order. The peer key's top bit is ignored.
std::optional<SharedSecret> agree(const DhSecret& secret, const DhPublic& peer);

}  // namespace spindrift
