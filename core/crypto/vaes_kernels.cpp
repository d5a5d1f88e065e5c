#include "core/crypto/kernels.hpp"

#ifdef __x86_64__

#include <cpuid.h>

#define SPINDRIFT_TARGET [[gnu::target("aes,pclmul,avx2,vaes,vpclmulqdq")]]
#include "core/crypto/x86_kernels.hpp"

namespace spindrift {
namespace {

struct TwoLanes {
  using Vector = Vector256;
  static constexpr std::size_t kCount = 2;

  SPINDRIFT_TARGET static Vector broadcast(Vector128 block) { return _mm256_broadcastsi128_si256(block); }
  SPINDRIFT_TARGET static Vector widen(Vector128 block) { return _mm256_zextsi128_si256(block); }
  SPINDRIFT_TARGET static Vector128 first(Vector value) { return _mm256_castsi256_si128(value); }
  SPINDRIFT_TARGET static Vector128 last(Vector value) { return _mm256_extracti128_si256(value, 1); }
  SPINDRIFT_TARGET static Vector128 sum(Vector value) { return first(value) ^ last(value); }
  SPINDRIFT_TARGET static Vector indices() { return Vector{0, 0, 1, 0}; }
  SPINDRIFT_TARGET static Vector round(Vector state, Vector key) { return _mm256_aesenc_epi128(state, key); }
  SPINDRIFT_TARGET static Vector last_round(Vector state, Vector key) {
    return _mm256_aesenclast_epi128(state, key);
  }
  SPINDRIFT_TARGET static Vector swap_halves(Vector value) { return _mm256_shuffle_epi32(value, 0x4e); }
  template <int Halves>
  SPINDRIFT_TARGET static Vector multiply(Vector a, Vector b) {
    return _mm256_clmulepi64_epi128(a, b, Halves);
  }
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
  static constexpr Kernels kKernels = x86_kernels<TwoLanes>();
  return supported() ? &kKernels : nullptr;
}

}  // namespace spindrift

#else

const spindrift::Kernels* spindrift::vaes_kernels() { return nullptr; }

#endif
