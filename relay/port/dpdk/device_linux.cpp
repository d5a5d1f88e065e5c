#include <dlfcn.h>
#include <fmt/core.h>

#include <filesystem>

#include "core/base/user_error.hpp"
#include "relay/port/dpdk/device.hpp"

namespace spindrift::dpdk {
namespace {

namespace fs = std::filesystem;

fs::path find_module() {
  constexpr const char* kFile = "spindrift-dpdk.so";
  std::error_code ignored;
  const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  const fs::path installed = (beside / SPINDRIFT_MODULES_FROM_PROGRAMS).lexically_normal();
  for (const fs::path& folder : {beside, installed}) {
    if (folder.is_absolute() && fs::exists(folder / kFile, ignored)) return folder / kFile;
  }
  throw UserError{fmt::format(
      "the DPDK back end, {}, is in neither {} nor {}; install it, build it with -DSPINDRIFT_DPDK=ON, or "
      "remove `dpdk` from the config",
      kFile, beside.string(), installed.string())};
}

}  // namespace

std::unique_ptr<Device> open_device(const DeviceSettings& settings, std::size_t queues) {
  const fs::path file = find_module();
  // It stays loaded, as DPDK's threads never end.
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) {
    throw UserError{fmt::format(
        "cannot load the DPDK back end: {}; install the version of DPDK that it was built with", dlerror())};
  }
  const auto* module = static_cast<const Module*>(dlsym(library, "spindrift_dpdk_module"));
  if (module == nullptr || std::string_view{module->version} != SPINDRIFT_VERSION) {
    throw UserError{fmt::format("{} is not of this relay's version; install version {} of it", file.string(),
                                SPINDRIFT_VERSION)};
  }
  return module->open(settings, queues);
}

}  // namespace spindrift::dpdk
