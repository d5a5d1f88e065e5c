#pragma once

#include <cstdlib>
#include <filesystem>

namespace spindrift {

// The default files and folders. They lie under `root`, so that one machine can hold several nodes.
struct Places {
  std::filesystem::path root = "/";

  static Places from_environment() {
    const char* const folder = std::getenv("SPINDRIFT_ROOT");
    return {folder != nullptr && *folder != '\0' ? std::filesystem::absolute(folder) : "/"};
  }

  [[nodiscard]] std::filesystem::path network_file() const { return root / "etc/spindrift/network.yaml"; }
  [[nodiscard]] std::filesystem::path client_config() const { return root / "etc/spindrift/client.yaml"; }
  [[nodiscard]] std::filesystem::path relay_config() const { return root / "etc/spindrift/relay.yaml"; }
  // `program` is spindrift or spindrift-relay.
  [[nodiscard]] std::filesystem::path state_dir(std::string_view program) const {
    return root / "var/lib" / program;
  }
  [[nodiscard]] std::filesystem::path control_socket(std::string_view program) const {
    return root / "run" / program / "control.sock";
  }
};

}  // namespace spindrift
