#include "core/runtime/daemon/network_state.hpp"

#include <fmt/core.h>

#include "core/base/user_error.hpp"
#include "core/runtime/daemon/network_file.hpp"
#include "core/runtime/daemon/state_file.hpp"
#include "core/runtime/files.hpp"

namespace spindrift {
namespace {

std::filesystem::path updates_file(const CommonConfig& config, const NetworkHistory& history) {
  return network_folder(config.state_dir, history.current().name) / "updates";
}

}  // namespace

bool has_network(const CommonConfig& config) {
  return config.names_network || !is_absent(config.network_file);
}

NetworkHistory load_network(const CommonConfig& config) {
  NetworkHistory history{read_network(load_yaml(config.network_file))};
  const std::filesystem::path path = updates_file(config, history);
  const std::optional<Bytes> stored =
      read_state_file(path, NetworkHistory::kMostBytes, "trust the authorities of the network file again");
  if (stored && !history.restore(*stored)) {
    throw UserError{
        fmt::format("the updates in {0} do not follow from {1}, or are from a newer Spindrift; put the "
                    "earlier network file "
                    "back, or remove {0} if this is another network of the same name",
                    path.string(), config.network_file.string())};
  }
  return history;
}

void save_network_updates(const CommonConfig& config, const NetworkHistory& history) {
  const std::filesystem::path path = updates_file(config, history);
  make_private_directory(config.state_dir);
  make_private_directory(path.parent_path());
  write_state_file(path, history.encode());
}

}  // namespace spindrift
