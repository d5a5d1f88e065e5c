#include "core/crypto/backend.hpp"

#include <cstdlib>

#include "core/crypto/kernels.hpp"

namespace spindrift {
namespace {

struct Backend {
  CipherBackend id;
  std::string_view name;
  const Kernels* kernels;
};

// In the order of CipherBackend.
const auto& backends() {
  static const std::array table{
      Backend{CipherBackend::kPortable, "portable", portable_kernels()},
      Backend{CipherBackend::kAesNi, "aesni", aesni_kernels()},
      Backend{CipherBackend::kAvx2, "avx2", avx2_kernels()},
      Backend{CipherBackend::kVaes, "vaes", vaes_kernels()},
      Backend{CipherBackend::kVaes512, "vaes512", vaes512_kernels()},
      Backend{CipherBackend::kArmv8, "armv8", armv8_kernels()},
  };
  return table;
}

const Backend& find(CipherBackend backend) { return backends()[static_cast<std::size_t>(backend)]; }

CipherBackend& preferred() {
  static CipherBackend backend = available_backends().back();
  return backend;
}

}  // namespace

std::vector<CipherBackend> available_backends() {
  std::vector<CipherBackend> available;
  for (const Backend& backend : backends()) {
    if (backend.kernels != nullptr) available.push_back(backend.id);
  }
  return available;
}

CipherBackend best_backend() { return preferred(); }

void prefer_backend(CipherBackend backend) { preferred() = backend; }

std::string_view name_of(CipherBackend backend) { return find(backend).name; }

const Kernels& kernels_for(CipherBackend backend) {
  const Kernels* kernels = find(backend).kernels;
  if (kernels == nullptr) std::abort();
  return *kernels;
}

}  // namespace spindrift
