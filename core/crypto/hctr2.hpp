#pragma once

#include "core/crypto/aes.hpp"
#include "core/crypto/polyval.hpp"

namespace spindrift {

// HCTR2 with AES-128 (Crowley, Huckleberry and Biggers, 2021): a tweakable cipher on a whole message, so a
// change to any bit garbles every bit. It works in place. Data shorter than a block stops the program.
class Hctr2 {
 public:
  explicit Hctr2(KeyView key, CipherBackend backend = best_backend());

  void encrypt(ByteView tweak, MutableBytes data) const;
  void decrypt(ByteView tweak, MutableBytes data) const;

 private:
  using Subkey = Secret<struct Hctr2SubkeyPurpose, kBlockSize>;
  enum class Direction { kEncrypt, kDecrypt };

  [[nodiscard]] Subkey subkey(std::uint8_t index) const;
  [[nodiscard]] Block hash_tweak(ByteView tweak, std::size_t data_size) const;
  void transform(Direction direction, ByteView tweak, MutableBytes data) const;

  Aes128 aes_;
  Polyval polyval_;
  Subkey nonce_mask_;
};

}  // namespace spindrift
