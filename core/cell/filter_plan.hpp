#pragma once

#include <cstddef>

namespace spindrift {

// The replay filter's measurements, worked out from a rate as in section 10 of the protocol.
struct FilterPlan {
  // A line is one cache line. An entry sets one bit in each of the first `hashes` words of one line.
  static constexpr std::size_t kLineSize = 64;
  static constexpr std::size_t kWordsPerLine = 15;
  static constexpr std::size_t kLeastLines = 256;
  static constexpr double kMostFalseDrops = 1e-6;

  static FilterPlan make(double cells_per_second, std::size_t most_bytes);
  // A bound that cells at this rate cannot reach, however their expiries are chosen.
  static std::size_t bytes_needed(double cells_per_second);

  // The chance that a look-up errs when its step has all the filters that it can have, and all are full.
  [[nodiscard]] double worst_false_drops() const;

  std::size_t most_lines = 0;    // Of all filters together.
  std::size_t most_filters = 0;  // Of one step.
  std::size_t step_lines = 0;    // Of a filter that holds a whole step at the full rate, if the bound allows.
  std::size_t entries_per_line = 0;
  std::size_t hashes = 0;
};

}  // namespace spindrift
