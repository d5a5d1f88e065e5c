#pragma once

#include "core/cell/format.hpp"
#include "core/crypto/secret.hpp"
#include "core/crypto/signing.hpp"
#include "core/crypto/x25519.hpp"

namespace spindrift {

using IdentitySeed = Secret<struct IdentitySeedTag, 32>;

struct PublicIdentity {
  VerifyKey signing{};
  DhPublic noise{};

  static std::optional<PublicIdentity> parse(std::string_view text);
  [[nodiscard]] std::string to_string() const;
  bool operator==(const PublicIdentity&) const = default;
};

// The long-term keys of a relay or a service. Signing and key agreement have separate keys, from one seed.
struct Identity {
  explicit Identity(const IdentitySeed& seed);
  [[nodiscard]] PublicIdentity public_part() const { return {signing.public_key(), noise.public_key}; }

  SigningKey signing;
  DhKeyPair noise;
};

RelayId relay_id_of(const VerifyKey& key);

// The key that a client shows to a service that admits only known clients. It differs for each service's
// name, so that two services cannot tell that they have a client in common.
DhKeyPair client_key_for(const IdentitySeed& seed, std::string_view service_name);

}  // namespace spindrift
