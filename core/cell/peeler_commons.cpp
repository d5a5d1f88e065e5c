#include "core/cell/peeler_commons.hpp"

#include <algorithm>
#include <bit>

namespace spindrift {

PeelerLimits PeelerLimits::for_rate(double bits_per_second) {
  constexpr double kUncappedRate = 10e9;
  constexpr double kCellsPerSecondOfAKey = 5;
  constexpr double kMostCachedKeys = 262'144;
  // More can arrive than a cap lets out, so a slow relay's bounds are no lower than these.
  const PeelerLimits least;
  const double cells = (bits_per_second > 0 ? bits_per_second : kUncappedRate) / (8 * kDatagramSize);
  const double keys = std::clamp<double>(cells / kCellsPerSecondOfAKey, least.cached_keys, kMostCachedKeys);
  return {.cached_keys = std::bit_ceil(static_cast<std::size_t>(keys)),
          .filter_bytes = std::max(least.filter_bytes, FilterPlan::bytes_needed(cells)),
          .cells_per_second = cells};
}

PeelerLimits PeelerLimits::within(std::size_t memory_bytes, std::size_t peelers) const {
  const std::size_t keys = memory_bytes / 8 / peelers / KeyCache::bytes_per_key();
  return {.cached_keys = std::min(cached_keys, std::bit_floor(keys)),
          .filter_bytes = std::min(filter_bytes, memory_bytes / 4),
          .cells_per_second = cells_per_second};
}

PeelerCommons::PeelerCommons(WallTime now, const PeelerLimits& limits, Random& random)
    : random_{random},
      now_{step_at(now)},
      cached_keys_{limits.cached_keys},
      onion_keys_{now, random},
      filter_{limits.filter_plan(), random} {}

bool PeelerCommons::advance(WallTime now) {
  if (step_at(now) > now_) {
    now_ = step_at(now);
    filter_.forget_expired(now_);
    for (KeyCache* cache : caches_) cache->set_step(now_);
  }
  if (now < onion_keys_.rotates_at()) return false;
  const bool retired = onion_keys_.rotate(now, random_);
  for (KeyCache* cache : caches_) cache->purge(retired);
  return true;
}

void PeelerCommons::set_limits(const PeelerLimits& limits) {
  cached_keys_ = limits.cached_keys;
  filter_.replan(limits.filter_plan());
}

void PeelerCommons::enrol(KeyCache& cache) {
  cache.set_step(now_);
  caches_.push_back(&cache);
  filter_.set_one_thread(caches_.size() == 1);
}

void PeelerCommons::dismiss(KeyCache& cache) {
  std::erase(caches_, &cache);
  filter_.set_one_thread(caches_.size() == 1);
}

}  // namespace spindrift
