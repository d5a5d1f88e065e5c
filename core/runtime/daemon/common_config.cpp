#include "core/runtime/daemon/common_config.hpp"

namespace spindrift {

CommonConfig read_common_config(const YamlNode& file, std::string_view program) {
  CommonConfig config{file.required("network").path(), std::filesystem::path{"/var/lib"} / program,
                      std::filesystem::path{"/run"} / program / "control.sock"};
  if (const auto node = file.optional("state_dir")) config.state_dir = node->path();
  if (const auto node = file.optional("control_socket")) config.control_socket = node->path();
  if (const auto node = file.optional("operator_group")) config.operator_group = node->text();
  if (const auto node = file.optional("log_level"))
    config.log_level = node->choice({"debug", "info", "warning", "error"});
  return config;
}

}  // namespace spindrift
