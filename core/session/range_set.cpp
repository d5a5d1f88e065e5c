#include "core/session/range_set.hpp"

#include <algorithm>

namespace spindrift {

void RangeSet::add(Range range) {
  if (range.size() == 0) return;
  auto next = ends_.upper_bound(range.begin);
  const bool extends = next != ends_.begin() && std::prev(next)->second >= range.begin;
  const auto merged = extends ? std::prev(next) : ends_.emplace_hint(next, range.begin, range.end);
  merged->second = std::max(merged->second, range.end);
  for (; next != ends_.end() && next->first <= merged->second; next = ends_.erase(next)) {
    merged->second = std::max(merged->second, next->second);
  }
}

void RangeSet::remove(Range range) {
  if (range.size() == 0) return;
  auto at = ends_.upper_bound(range.begin);
  if (at != ends_.begin() && std::prev(at)->second > range.begin) --at;
  while (at != ends_.end() && at->first < range.end) {
    const Range hit{at->first, at->second};
    at = ends_.erase(at);
    if (hit.begin < range.begin) ends_.emplace(hit.begin, range.begin);
    if (hit.end > range.end) ends_.emplace(range.end, hit.end);
  }
}

bool RangeSet::covers(Range range) const {
  const auto next = ends_.upper_bound(range.begin);
  return next != ends_.begin() && std::prev(next)->second >= range.end;
}

}  // namespace spindrift
