#pragma once

#include <filesystem>

namespace spindrift {

// Returns on SIGTERM or SIGINT.
void run_client(const std::filesystem::path& config_file);

// For before the machine has a network: raises the kill switch if the settings call for it.
void block_early(const std::filesystem::path& config_file);

}  // namespace spindrift
