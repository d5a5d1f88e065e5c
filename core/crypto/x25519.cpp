#include "core/crypto/x25519.hpp"

#include "core/crypto/sodium_ready.hpp"

namespace spindrift {

DhKeyPair DhKeyPair::generate(Random& random) { return from_secret(DhSecret::generate(random)); }

DhKeyPair DhKeyPair::from_secret(const DhSecret& secret) {
  ready_sodium();
  DhKeyPair pair{.secret = secret};
  must_succeed(crypto_scalarmult_base(pair.public_key.data(), secret.expose().data()));
  return pair;
}

std::optional<SharedSecret> agree(const DhSecret& secret, const DhPublic& peer) {
  ready_sodium();
  SharedSecret shared;
  if (crypto_scalarmult(shared.writable().data(), secret.expose().data(), peer.data()) != 0)
    return std::nullopt;
  return shared;
}

}  // namespace spindrift
