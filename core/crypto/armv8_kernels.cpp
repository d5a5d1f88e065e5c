#include "core/crypto/kernels.hpp"

#if defined(__AARCH64EL__) && defined(__linux__)

#include <arm_neon.h>
#include <sys/auxv.h>

#define SPINDRIFT_TARGET [[gnu::target("+crypto")]]
#include "core/crypto/vector_kernels.hpp"

namespace spindrift {
namespace {

struct ArmLane {
  using Vector = Vector128;
  using One = ArmLane;
  static constexpr std::size_t kCount = 1;

  SPINDRIFT_INLINE static uint8x16_t bytes(Vector value) { return reinterpret_cast<uint8x16_t>(value); }
  SPINDRIFT_INLINE static poly64x2_t halves(Vector value) { return vreinterpretq_p64_u8(bytes(value)); }
  SPINDRIFT_INLINE static Vector vector(uint8x16_t value) { return reinterpret_cast<Vector>(value); }

  SPINDRIFT_INLINE static Vector load(const std::uint8_t* from, std::size_t /*blocks*/ = 1) {
    return vector(vld1q_u8(from));
  }
  SPINDRIFT_INLINE static void store(std::uint8_t* to, Vector value, std::size_t /*blocks*/ = 1) {
    vst1q_u8(to, bytes(value));
  }
  SPINDRIFT_INLINE static Vector broadcast(Vector128 block) { return block; }
  SPINDRIFT_INLINE static Vector widen(Vector128 block) { return block; }
  SPINDRIFT_INLINE static Vector128 sum(Vector value) { return value; }
  SPINDRIFT_INLINE static Vector indices() { return Vector{0, 0}; }
  // AESE adds the key before it substitutes, where x86 adds it after.
  SPINDRIFT_INLINE static Vector aes_step(std::size_t step, Vector state, Vector key) {
    if (step == kAesRounds) return state ^ key;
    const uint8x16_t substituted = vaeseq_u8(bytes(state), bytes(key));
    return vector(step + 1 < kAesRounds ? vaesmcq_u8(substituted) : substituted);
  }
  SPINDRIFT_INLINE static Vector multiply_low(Vector a, Vector b) {
    return vector(
        vreinterpretq_u8_p128(vmull_p64(vgetq_lane_p64(halves(a), 0), vgetq_lane_p64(halves(b), 0))));
  }
  SPINDRIFT_INLINE static Vector multiply_high(Vector a, Vector b) {
    return vector(vreinterpretq_u8_p128(vmull_high_p64(halves(a), halves(b))));
  }
  SPINDRIFT_INLINE static Vector swap_halves(Vector value) {
    return vector(vextq_u8(bytes(value), bytes(value), 8));
  }

  // With the rotated last word in all four columns ShiftRows does nothing, so AESE gives SubWord.
  SPINDRIFT_TARGET static void expand_key(KeyView key, RoundKeys& keys) {
    const uint8x16_t rotate_last_word = vreinterpretq_u8_u32(vdupq_n_u32(0x0c0f0e0d));
    const uint8x16_t zero = vdupq_n_u8(0);
    std::uint8_t* out = keys.writable().data();
    uint8x16_t words = vld1q_u8(key.data());
    vst1q_u8(out, words);
    for (const int constant : kAesRoundConstants) {
      const uint8x16_t substituted = vaeseq_u8(vqtbl1q_u8(words, rotate_last_word), zero);
      words ^= vextq_u8(zero, words, 12);
      words ^= vextq_u8(zero, words, 8);
      words ^= substituted ^ vreinterpretq_u8_s32(vdupq_n_s32(constant));
      out += kBlockSize;
      vst1q_u8(out, words);
    }
  }

  SPINDRIFT_TARGET static void decrypt(const RoundKeys& keys, const Block& in, Block& out) {
    const std::uint8_t* const key = keys.expose().data();
    uint8x16_t state = vaesdq_u8(vld1q_u8(in.data()), vld1q_u8(key + kAesRounds * kBlockSize));
    for (std::size_t round = kAesRounds - 1; round > 0; --round) {
      state = vaesdq_u8(vaesimcq_u8(state), vaesimcq_u8(vld1q_u8(key + round * kBlockSize)));
    }
    vst1q_u8(out.data(), state ^ vld1q_u8(key));
  }
};

}  // namespace

const Kernels* armv8_kernels() {
  static constexpr Kernels kKernels = VectorKernels<ArmLane>::table();
  constexpr unsigned long kNeeded = HWCAP_AES | HWCAP_PMULL;
  return (getauxval(AT_HWCAP) & kNeeded) == kNeeded ? &kKernels : nullptr;
}

}  // namespace spindrift

#else

const spindrift::Kernels* spindrift::armv8_kernels() { return nullptr; }

#endif
