#pragma once

#include <filesystem>

#include "client/control/checks.hpp"

namespace spindrift {

// Reads a config and the files that it leads to, as its daemon would at a start, and changes nothing. Unless
// `is_relay`, its keys and its name tell whose it is.
std::vector<Check> check_config(const std::filesystem::path& file, bool is_relay);

}  // namespace spindrift
