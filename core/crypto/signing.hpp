#pragma once

#include "core/crypto/secret.hpp"

namespace spindrift {

using VerifyKey = ByteArray<32>;
using Signature = ByteArray<64>;

// Ed25519 over the label's u8 length, the label and the message. The label names the kind of statement, so
// that a signature on one kind never passes for another.
class SigningKey {
 public:
  explicit SigningKey(std::span<const std::uint8_t, 32> seed);

  [[nodiscard]] const VerifyKey& public_key() const { return public_key_; }
  [[nodiscard]] Signature sign(std::string_view label, ByteView message) const;

 private:
  Secret<struct SigningPurpose, 64> secret_;
  VerifyKey public_key_{};
};

[[nodiscard]] bool verify(const VerifyKey& key, std::string_view label, ByteView message,
                          const Signature& signature);

}  // namespace spindrift
