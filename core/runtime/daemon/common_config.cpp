#include "core/runtime/daemon/common_config.hpp"

#include "core/runtime/daemon/places.hpp"

namespace spindrift {

CommonConfig read_common_config(const YamlNode& file, std::string_view program) {
  const Places places = Places::from_environment();
  CommonConfig config{file.required("network").path(), places.state_dir(program),
                      places.control_socket(program)};
  if (const auto node = file.optional("state_dir")) config.state_dir = node->path();
  if (const auto node = file.optional("control_socket")) config.control_socket = node->path();
  if (const auto node = file.optional("operator_group")) config.operator_group = node->text();
  if (const auto node = file.optional("log_level"))
    config.log_level = node->choice({"debug", "info", "warning", "error"});
  return config;
}

}  // namespace spindrift
