#pragma once

#include <cstdint>
#include <string>
#include <vector>

// The end of this process's log, kept in memory. Lines are numbered from 1.
namespace spindrift {

inline constexpr std::size_t kLogLinesKept = 1000;
inline constexpr std::size_t kLogLineBytesKept = 1000;

struct LogExcerpt {
  std::vector<std::string> lines;
  std::uint64_t cursor = 0;  // The number of the last line written.
  std::uint64_t missed = 0;  // Lines that were asked for, and are no longer kept.
};

LogExcerpt log_lines_after(std::uint64_t cursor);

}  // namespace spindrift
