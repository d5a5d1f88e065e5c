#include "core/crypto/kernels.hpp"

#ifdef __x86_64__

#define SPINDRIFT_TARGET [[gnu::target("aes,pclmul,ssse3")]]
#include "core/crypto/x86_kernels.hpp"

namespace spindrift {
namespace {

struct OneLane {
  using Vector = Vector128;
  static constexpr std::size_t kCount = 1;

  SPINDRIFT_TARGET static Vector broadcast(Vector128 block) { return block; }
  SPINDRIFT_TARGET static Vector widen(Vector128 block) { return block; }
  SPINDRIFT_TARGET static Vector128 first(Vector value) { return value; }
  SPINDRIFT_TARGET static Vector128 last(Vector value) { return value; }
  SPINDRIFT_TARGET static Vector128 sum(Vector value) { return value; }
  SPINDRIFT_TARGET static Vector indices() { return Vector{0, 0}; }
  SPINDRIFT_TARGET static Vector round(Vector state, Vector key) { return _mm_aesenc_si128(state, key); }
  SPINDRIFT_TARGET static Vector last_round(Vector state, Vector key) {
    return _mm_aesenclast_si128(state, key);
  }
  SPINDRIFT_TARGET static Vector swap_halves(Vector value) { return _mm_shuffle_epi32(value, 0x4e); }
  template <int Halves>
  SPINDRIFT_TARGET static Vector multiply(Vector a, Vector b) {
    return _mm_clmulepi64_si128(a, b, Halves);
  }
};

}  // namespace

const Kernels* aesni_kernels() {
  static constexpr Kernels kKernels = x86_kernels<OneLane>();
  __builtin_cpu_init();
  const bool supported =
      __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("ssse3");
  return supported ? &kKernels : nullptr;
}

}  // namespace spindrift

#else

const spindrift::Kernels* spindrift::aesni_kernels() { return nullptr; }

#endif
