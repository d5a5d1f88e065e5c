#pragma once

#include "core/runtime/yaml.hpp"

namespace spindrift {

// The settings that both daemons have.
struct CommonConfig {
  std::filesystem::path network_file;
  std::filesystem::path state_dir;
  std::filesystem::path control_socket;
  std::string operator_group = "spindrift";
  std::string log_level = "info";
};

// `program` names the default folders: /var/lib/PROGRAM and /run/PROGRAM.
CommonConfig read_common_config(const YamlNode& file, std::string_view program);

}  // namespace spindrift
