#pragma once

#include "core/runtime/daemon/places.hpp"
#include "core/runtime/yaml.hpp"

namespace spindrift {

// The settings that both daemons have.
struct CommonConfig {
  std::filesystem::path network_file;
  std::filesystem::path state_dir;
  std::filesystem::path control_socket;
  std::string operator_group = "spindrift";
  std::string log_level = "info";
  // Otherwise `network_file` is where a client stores the network that it is told to join.
  bool names_network = true;
};

// `program` names the default folders: /var/lib/PROGRAM and /run/PROGRAM.
CommonConfig read_common_config(const YamlNode& file, std::string_view program);
// The same for a client, whose file need not name a network.
CommonConfig read_client_common_config(const YamlNode& file);
// A client's, when it has no file.
CommonConfig default_client_common_config(const Places& places);

}  // namespace spindrift
