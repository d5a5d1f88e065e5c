#include "core/crypto/signing.hpp"

#include "core/base/writer.hpp"
#include "core/crypto/sodium_ready.hpp"

namespace spindrift {
namespace {

Bytes statement(std::string_view label, ByteView message) {
  if (label.size() > UINT8_MAX) std::abort();
  return Writer{}.sized(1, bytes_of(label)).bytes(message).finish();
}

}  // namespace

SigningKey::SigningKey(std::span<const std::uint8_t, 32> seed) {
  ready_sodium();
  must_succeed(crypto_sign_seed_keypair(public_key_.data(), secret_.writable().data(), seed.data()));
}

Signature SigningKey::sign(std::string_view label, ByteView message) const {
  const Bytes text = statement(label, message);
  Signature signature{};
  must_succeed(
      crypto_sign_detached(signature.data(), nullptr, text.data(), text.size(), secret_.expose().data()));
  return signature;
}

bool verify(const VerifyKey& key, std::string_view label, ByteView message, const Signature& signature) {
  ready_sodium();
  const Bytes text = statement(label, message);
  return crypto_sign_verify_detached(signature.data(), text.data(), text.size(), key.data()) == 0;
}

}  // namespace spindrift
