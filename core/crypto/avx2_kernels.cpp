#include "core/crypto/kernels.hpp"

#ifdef __x86_64__

#define SPINDRIFT_TARGET [[gnu::target("aes,pclmul,avx2")]]
#include "core/crypto/x86_lane.hpp"

namespace spindrift {
namespace {

// The same steps as with AES-NI alone, in fewer instructions.
struct Avx2;

}  // namespace

// On these processors the shuffles that Karatsuba needs compete with the multiplications for one port.
template <>
inline constexpr bool kUsesKaratsuba<X86Lane<Avx2>> = false;

const Kernels* avx2_kernels() {
  static constexpr Kernels kKernels = VectorKernels<X86Lane<Avx2>>::table();
  __builtin_cpu_init();
  const bool supported =
      __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("avx2");
  return supported ? &kKernels : nullptr;
}

}  // namespace spindrift

#else

const spindrift::Kernels* spindrift::avx2_kernels() { return nullptr; }

#endif
