#include "core/records/identity.hpp"

#include "core/base/reader.hpp"
#include "core/base/text.hpp"
#include "core/base/writer.hpp"
#include "core/crypto/hash.hpp"

namespace spindrift {
namespace {

template <class Key>
Key subkey(std::string_view label, const IdentitySeed& seed) {
  Key key;
  derive(label, {seed.expose()}, key.writable());
  return key;
}

}  // namespace

std::optional<PublicIdentity> PublicIdentity::parse(std::string_view text) {
  const auto bytes = from_base32(text);
  if (!bytes) return std::nullopt;
  Reader in{*bytes};
  const PublicIdentity identity{in.array<32>(), in.array<32>()};
  return in.done() ? std::optional{identity} : std::nullopt;
}

std::string PublicIdentity::to_string() const {
  return to_base32(Writer{}.bytes(signing).bytes(noise).view());
}

Identity::Identity(const IdentitySeed& seed)
    : signing{subkey<IdentitySeed>("spindrift v1 signing key", seed).expose()},
      noise{DhKeyPair::from_secret(subkey<DhSecret>("spindrift v1 noise key", seed))} {}

DhKeyPair client_key_for(const IdentitySeed& seed, std::string_view service_name) {
  DhSecret secret;
  derive("spindrift v1 client key", {seed.expose(), bytes_of(service_name)}, secret.writable());
  return DhKeyPair::from_secret(secret);
}

RelayId relay_id_of(const VerifyKey& key) {
  return RelayId{Reader{digest("spindrift v1 relay id", {key})}.u48()};
}

}  // namespace spindrift
