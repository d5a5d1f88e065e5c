#pragma once

#include <optional>

#include "core/base/address.hpp"

// Who runs this command, and from where.
namespace spindrift {

[[nodiscard]] bool caller_is_root();
[[nodiscard]] bool output_is_terminal();
// The far end of the SSH session that this command runs in, even under sudo.
[[nodiscard]] std::optional<IpAddress> ssh_peer();

}  // namespace spindrift
