#include "core/crypto/kernels.hpp"

#ifdef __x86_64__

#define SPINDRIFT_TARGET [[gnu::target("aes,pclmul,ssse3")]]
#include "core/crypto/x86_lane.hpp"

namespace spindrift {
namespace {

struct AesNi;

}  // namespace

const Kernels* aesni_kernels() {
  static constexpr Kernels kKernels = VectorKernels<X86Lane<AesNi>>::table();
  __builtin_cpu_init();
  const bool supported =
      __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("ssse3");
  return supported ? &kKernels : nullptr;
}

}  // namespace spindrift

#else

const spindrift::Kernels* spindrift::aesni_kernels() { return nullptr; }

#endif
