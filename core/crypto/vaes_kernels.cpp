#include "core/crypto/kernels.hpp"

#ifdef __x86_64__

#include <cpuid.h>

#define SPINDRIFT_TARGET [[gnu::target("aes,pclmul,avx2,vaes,vpclmulqdq")]]
#include "core/crypto/x86_lane.hpp"

namespace spindrift {
namespace {

struct TwoLanes {
  using Vector [[gnu::vector_size(32)]] = long long;
  using One = X86Lane<TwoLanes>;
  static constexpr std::size_t kCount = 2;

  SPINDRIFT_INLINE static Vector load(const std::uint8_t* from, std::size_t blocks) {
    if (blocks == 1) return widen(One::load(from));
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  SPINDRIFT_INLINE static void store(std::uint8_t* to, Vector value, std::size_t blocks) {
    if (blocks == 1) return One::store(to, first(value));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), value);
  }
  SPINDRIFT_INLINE static Vector broadcast(Vector128 block) { return _mm256_broadcastsi128_si256(block); }
  SPINDRIFT_INLINE static Vector widen(Vector128 block) { return _mm256_zextsi128_si256(block); }
  SPINDRIFT_INLINE static Vector128 first(Vector value) { return _mm256_castsi256_si128(value); }
  SPINDRIFT_INLINE static Vector128 sum(Vector value) {
    return first(value) ^ _mm256_extracti128_si256(value, 1);
  }
  SPINDRIFT_INLINE static Vector indices() { return Vector{0, 0, 1, 0}; }
  SPINDRIFT_INLINE static Vector aes_step(std::size_t step, Vector state, Vector key) {
    if (step == 0) return state ^ key;
    return step < kAesRounds ? _mm256_aesenc_epi128(state, key) : _mm256_aesenclast_epi128(state, key);
  }
  SPINDRIFT_INLINE static Vector multiply_low(Vector a, Vector b) {
    return _mm256_clmulepi64_epi128(a, b, 0x00);
  }
  SPINDRIFT_INLINE static Vector multiply_high(Vector a, Vector b) {
    return _mm256_clmulepi64_epi128(a, b, 0x11);
  }
  SPINDRIFT_INLINE static Vector swap_halves(Vector value) { return _mm256_shuffle_epi32(value, 0x4e); }
};

bool supported() {
  __builtin_cpu_init();
  // The test for AVX2 includes asking whether the operating system saves the wide registers.
  if (aesni_kernels() == nullptr || !__builtin_cpu_supports("avx2")) return false;
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  constexpr unsigned kNeeded = bit_VAES | bit_VPCLMULQDQ;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ecx & kNeeded) == kNeeded;
}

}  // namespace

const Kernels* vaes_kernels() {
  static constexpr Kernels kKernels = VectorKernels<TwoLanes>::table();
  return supported() ? &kKernels : nullptr;
}

}  // namespace spindrift

#else

const spindrift::Kernels* spindrift::vaes_kernels() { return nullptr; }

#endif
