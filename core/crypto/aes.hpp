#pragma once

#include "core/crypto/kernels.hpp"

namespace spindrift {

class Aes128 {
 public:
  explicit Aes128(KeyView key, CipherBackend backend = best_backend()) : kernels_{&kernels_for(backend)} {
    kernels_->expand_key(key, keys_);
  }

  [[nodiscard]] Block encrypt(const Block& block) const {
    Block out;
    kernels_->encrypt(keys_, block, out);
    return out;
  }

  // The back ends invert round keys as they go, which costs one block no time and halves a key's size.
  [[nodiscard]] Block decrypt(const Block& block) const {
    Block out;
    kernels_->decrypt(keys_, block, out);
    return out;
  }

  // XORs a keystream into data of any length. Its block i is AES(nonce XOR (first_counter + i)), with the
  // counter little-endian. Nonces must be unpredictable: two that are close share keystream.
  void xctr(const Block& nonce, MutableBytes data, std::uint32_t first_counter = 1) const {
    const MutableBytes rest = data.last(data.size() % kBlockSize);
    kernels_->xctr(keys_, nonce, first_counter, data.first(data.size() - rest.size()));
    if (!rest.empty())
      xctr_part(*kernels_, keys_, nonce, std::uint64_t{first_counter} + data.size() / kBlockSize, rest);
  }

 private:
  alignas(kBlockSize) RoundKeys keys_;
  const Kernels* kernels_;
};

// For a key whose holder only ever decrypts.
class Aes128Inverse {
 public:
  explicit Aes128Inverse(KeyView key, CipherBackend backend = best_backend()) : aes_{key, backend} {}

  [[nodiscard]] Block decrypt(const Block& block) const { return aes_.decrypt(block); }

 private:
  Aes128 aes_;
};

}  // namespace spindrift
