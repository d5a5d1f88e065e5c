#include "core/crypto/kernels.hpp"

#ifdef __x86_64__

#define SPINDRIFT_TARGET [[gnu::target("aes,pclmul,avx512f,avx512vl,vaes,vpclmulqdq")]]
#include "core/crypto/x86_lane.hpp"

namespace spindrift {
namespace {

// Some intrinsics are in their masked form only because GCC 12 warns about the plain one.
struct FourLanes {
  using Vector [[gnu::vector_size(64)]] = long long;
  using One = X86Lane<FourLanes>;
  static constexpr std::size_t kCount = 4;

  SPINDRIFT_INLINE static __mmask8 halves_of(std::size_t blocks) { return (1U << 2 * blocks) - 1; }
  SPINDRIFT_INLINE static Vector load(const std::uint8_t* from, std::size_t blocks) {
    if (blocks == 1) return widen(One::load(from));
    return _mm512_maskz_loadu_epi64(halves_of(blocks), from);
  }
  SPINDRIFT_INLINE static void store(std::uint8_t* to, Vector value, std::size_t blocks) {
    // A cell's body ends in a lone block, and whatever reads a masked store must wait for it to retire.
    if (blocks == 1) return One::store(to, __builtin_shufflevector(value, value, 0, 1));
    _mm512_mask_storeu_epi64(to, halves_of(blocks), value);
  }
  SPINDRIFT_INLINE static Vector broadcast(Vector128 block) {
    return _mm512_maskz_broadcast_i32x4(0xffff, block);
  }
  SPINDRIFT_INLINE static Vector widen(Vector128 block) { return _mm512_zextsi128_si512(block); }
  SPINDRIFT_INLINE static Vector128 sum(Vector value) {
    const auto two =
        __builtin_shufflevector(value, value, 0, 1, 2, 3) ^ __builtin_shufflevector(value, value, 4, 5, 6, 7);
    return __builtin_shufflevector(two, two, 0, 1) ^ __builtin_shufflevector(two, two, 2, 3);
  }
  SPINDRIFT_INLINE static Vector indices() { return Vector{0, 0, 1, 0, 2, 0, 3, 0}; }
  SPINDRIFT_INLINE static Vector aes_step(std::size_t step, Vector state, Vector key) {
    if (step == 0) return state ^ key;
    return step < kAesRounds ? _mm512_aesenc_epi128(state, key) : _mm512_aesenclast_epi128(state, key);
  }
  SPINDRIFT_INLINE static Vector multiply_low(Vector a, Vector b) {
    return _mm512_clmulepi64_epi128(a, b, 0x00);
  }
  SPINDRIFT_INLINE static Vector multiply_high(Vector a, Vector b) {
    return _mm512_clmulepi64_epi128(a, b, 0x11);
  }
  SPINDRIFT_INLINE static Vector swap_halves(Vector value) {
    return _mm512_maskz_shuffle_epi32(0xffff, value, _MM_PERM_BADC);
  }
};

}  // namespace

const Kernels* vaes512_kernels() {
  static constexpr Kernels kKernels = VectorKernels<FourLanes>::table();
  const bool supported =
      vaes_kernels() != nullptr && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl");
  return supported ? &kKernels : nullptr;
}

}  // namespace spindrift

#else

const spindrift::Kernels* spindrift::vaes512_kernels() { return nullptr; }

#endif
