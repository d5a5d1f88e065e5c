#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace spindrift {

// A program in one of the system's own folders, whatever the PATH.
std::optional<std::filesystem::path> find_tool(const std::filesystem::path& root, std::string_view name);

// Runs it with no shell and a clean environment, and returns up to 64 KiB of its output. Throws UserError if
// it fails, or takes more than 5 s.
std::string run_tool(const std::filesystem::path& program, std::vector<std::string> arguments,
                     std::string_view input = {});

}  // namespace spindrift
