#pragma once

#include "core/crypto/aes.hpp"
#include "core/crypto/polyval.hpp"

namespace spindrift {

// HCTR2 with AES-128 (Crowley, Huckleberry and Biggers, 2021): a tweakable cipher on a whole message, so a
// change to any bit garbles every bit. It works in place. Data shorter than a block stops the program.
class Hctr2 {
 public:
  enum class Direction { kEncrypt, kDecrypt };
  struct Job {
    const Hctr2* cipher = nullptr;
    ByteView tweak;
    MutableBytes data;
  };

  explicit Hctr2(KeyView key, CipherBackend backend = best_backend());

  void encrypt(ByteView tweak, MutableBytes data) const { transform(Direction::kEncrypt, tweak, data); }
  void decrypt(ByteView tweak, MutableBytes data) const { transform(Direction::kDecrypt, tweak, data); }
  // Each step of one message waits for the step before, so several are quicker together. None may overlap.
  static void transform(Direction direction, std::span<const Job> jobs);

 private:
  struct Progress {
    Block lead;
    Block hash;     // Of the input.
    Block first;    // The input's first block, to which that hash is then added.
    Block crossed;  // The same after AES.
  };

  void transform(Direction direction, ByteView tweak, MutableBytes data) const;
  [[nodiscard]] Block lead_of(ByteView tweak, std::size_t data_size) const;
  void hash_input(ByteView tweak, ByteView data, Progress& progress) const;
  void cross_first_block(Direction direction, Progress& progress) const;
  void write_output(MutableBytes data, const Progress& progress) const;

  alignas(kBlockSize) HashPowers powers_;
  RoundKeys keys_;
  Secret<struct Hctr2NonceMaskPurpose, kBlockSize> nonce_mask_;
  const Kernels* kernels_;
};

}  // namespace spindrift
