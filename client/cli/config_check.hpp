#pragma once

#include <filesystem>

#include "client/control/checks.hpp"
#include "core/runtime/daemon/places.hpp"

namespace spindrift {

// Reads a config and the files that it leads to, as its daemon would at a start, and changes nothing. Unless
// `is_relay`, its keys and its name tell whose it is.
std::vector<Check> check_config(const std::filesystem::path& file, bool is_relay);
// For a client that runs without a config.
std::vector<Check> check_default_client(const Places& places);

}  // namespace spindrift
