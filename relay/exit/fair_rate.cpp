#include "relay/exit/fair_rate.hpp"

#include <algorithm>
#include <numeric>

namespace spindrift {
namespace {

// Whoever used this much of the rate may have been held back by it.
constexpr double kHungryFrom = 0.8;
constexpr double kSecondsToRepay = 0.5;
constexpr double kLeastPartOfCap = 0.05;

}  // namespace

void FairRate::review(Duration elapsed, std::vector<double> used) {
  const double seconds = seconds_of(elapsed);
  debt_ = std::max(0.0, debt_ + std::accumulate(used.begin(), used.end(), 0.0) - cap_ * seconds);
  double left = std::max(kLeastPartOfCap * cap_, cap_ - debt_ / kSecondsToRepay);
  std::ranges::sort(used);
  std::size_t sharers = std::max<std::size_t>(1, used.size());
  for (const double bytes : used) {
    const double rate = bytes / seconds;
    if (sharers == 1 || rate >= kHungryFrom * rate_ || rate >= left / static_cast<double>(sharers)) break;
    left -= rate;
    --sharers;
  }
  rate_ = left / static_cast<double>(sharers);
}

}  // namespace spindrift
