#include "core/runtime/daemon/common_config.hpp"

namespace spindrift {
namespace {

constexpr std::string_view kClientProgram = "spindrift";
constexpr std::string_view kJoinedNetworkFile = "joined-network.yaml";

CommonConfig read_all_but_network(const YamlNode& file, std::string_view program) {
  const Places places = Places::from_environment();
  CommonConfig config{{}, places.state_dir(program), places.control_socket(program)};
  if (const auto node = file.optional("state_dir")) config.state_dir = node->path();
  if (const auto node = file.optional("control_socket")) config.control_socket = node->path();
  if (const auto node = file.optional("operator_group")) config.operator_group = node->text();
  if (const auto node = file.optional("log_level"))
    config.log_level = node->choice({"debug", "info", "warning", "error"});
  return config;
}

CommonConfig joining_by_command(CommonConfig config) {
  config.network_file = config.state_dir / kJoinedNetworkFile;
  config.names_network = false;
  return config;
}

}  // namespace

CommonConfig read_common_config(const YamlNode& file, std::string_view program) {
  const std::filesystem::path network_file = file.required("network").path();
  CommonConfig config = read_all_but_network(file, program);
  config.network_file = network_file;
  return config;
}

CommonConfig read_client_common_config(const YamlNode& file) {
  // A file that has lost its content must not pass for the defaults: it may have called for a kill switch.
  if (file.has("network") || !file.is_map()) return read_common_config(file, kClientProgram);
  return joining_by_command(read_all_but_network(file, kClientProgram));
}

CommonConfig default_client_common_config(const Places& places) {
  return joining_by_command({{}, places.state_dir(kClientProgram), places.control_socket(kClientProgram)});
}

}  // namespace spindrift
