#include "core/cell/filter_plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/cell/expiry.hpp"

namespace spindrift {
namespace {

// A filter judges its load from a sample, and so may take a little more than was planned.
constexpr double kOverfill = 1.05;
// 32 bits choose a line. Up to here no line is likelier than another by more than 1 part in 16.
constexpr std::size_t kMostIndexedLines = std::size_t{1} << 28U;

// One filter's error rate. The number of entries that share a line has a Poisson distribution.
double false_positives(double mean_entries, std::size_t hashes) {
  double total = 0;
  double chance = std::exp(-mean_entries);
  double bit_is_clear = 1;
  for (int entries = 1; entries <= 64; ++entries) {
    chance *= mean_entries / entries;
    bit_is_clear *= 31.0 / 32;
    total += chance * std::pow(1 - bit_is_clear, hashes);
  }
  return total;
}

}  // namespace

FilterPlan FilterPlan::make(double cells_per_second, std::size_t most_bytes) {
  FilterPlan plan{.most_lines = std::min(most_bytes / kLineSize, kMostIndexedLines),
                  .entries_per_line = 12,
                  .hashes = kWordsPerLine};
  // Each new filter at least doubles its step's lines.
  plan.most_filters = std::max<std::size_t>(1, std::bit_width(plan.most_lines / kLeastLines));
  // The least memory that meets the target, and then the fewest hashes.
  while (plan.worst_false_drops() >= kMostFalseDrops) --plan.entries_per_line;
  while (plan.worst_false_drops() < kMostFalseDrops) --plan.hashes;
  ++plan.hashes;
  const double lines = kOverfill * cells_per_second * seconds_of(kStepLength) / plan.entries_per_line;
  // Under a tight bound, steps that are sized after one busy step must not take the room of the rest.
  const std::size_t affordable =
      std::clamp<std::size_t>(most_bytes / kLineSize / (2 * kMostStepsAhead), kLeastLines, kMostIndexedLines);
  plan.step_lines = static_cast<std::size_t>(std::clamp<double>(lines, kLeastLines, affordable));
  return plan;
}

std::size_t FilterPlan::bytes_needed(double cells_per_second) {
  constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();
  // A step has at most `step_lines` more than twice the lines that its entries fill.
  const std::uint64_t lines =
      std::uint64_t{3} * kMostStepsAhead * make(cells_per_second, kUnbounded).step_lines;
  return static_cast<std::size_t>(std::min<std::uint64_t>(lines * kLineSize, kUnbounded));
}

double FilterPlan::worst_false_drops() const {
  return most_filters * false_positives(kOverfill * entries_per_line, hashes);
}

}  // namespace spindrift
