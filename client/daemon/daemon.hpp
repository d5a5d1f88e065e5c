#pragma once

#include <filesystem>

namespace spindrift {

// Returns on SIGTERM or SIGINT.
void run_client(const std::filesystem::path& config_file);

}  // namespace spindrift
