#pragma once

#include <cstddef>
#include <filesystem>

namespace spindrift {

// In bytes: the machine's memory, or the lowest limit on this process's control groups if that is less.
// `root` is where /proc and /sys are found.
std::size_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace spindrift
