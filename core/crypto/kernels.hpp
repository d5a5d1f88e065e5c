#pragma once

#include "core/crypto/backend.hpp"
#include "core/crypto/block.hpp"
#include "core/crypto/secret.hpp"

namespace spindrift {

inline constexpr std::size_t kAesRounds = 10;
// POLYVAL reduces once for this many blocks. Sixteen take a whole cell header in one step.
inline constexpr std::size_t kHashPowers = 16;

// Expanded keys. Their layout is the business of the back end that wrote them.
using RoundKeys = Secret<struct RoundKeysPurpose, (kAesRounds + 1) * kBlockSize>;
using HashPowers = Secret<struct HashPowersPurpose, kHashPowers * kBlockSize>;

// What a back end provides. A new one needs this table, a CipherBackend value and a row in backend.cpp.
struct Kernels {
  void (*expand_key)(KeyView key, RoundKeys& keys);
  void (*encrypt)(const RoundKeys& keys, const Block& in, Block& out);
  void (*decrypt)(const RoundKeys& keys, const Block& in, Block& out);
  void (*xctr)(const RoundKeys& keys, const Block& nonce, std::uint64_t counter, MutableBytes whole_blocks);
  void (*expand_hash_key)(KeyView key, HashPowers& powers);
  void (*polyval)(const HashPowers& powers, Block& accumulator, ByteView whole_blocks);
  // xctr from counter 0, and then polyval of the result with its first block taken as zeros.
  void (*xctr_polyval)(const RoundKeys& keys, const Block& nonce, const HashPowers& powers,
                       Block& accumulator, MutableBytes whole_blocks);
};

// XCTR for less than a block.
inline void xctr_part(const Kernels& kernels, const RoundKeys& keys, const Block& nonce,
                      std::uint64_t counter, MutableBytes part) {
  Block block{};
  copy_bytes(part, block);
  kernels.xctr(keys, nonce, counter, block);
  copy_bytes(ByteView{block}.first(part.size()), part);
}

// Each is null where the build or the processor lacks the instructions.
const Kernels* portable_kernels();
const Kernels* aesni_kernels();
const Kernels* avx2_kernels();
const Kernels* vaes_kernels();
const Kernels* vaes512_kernels();
const Kernels* armv8_kernels();

const Kernels& kernels_for(CipherBackend backend);

}  // namespace spindrift
