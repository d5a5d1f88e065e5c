#pragma once

#include "core/cell/key_cache.hpp"
#include "core/cell/onion_keys.hpp"
#include "core/cell/replay_filter.hpp"

namespace spindrift {

// Bounds, not sizes: the memory in use follows the load.
struct PeelerLimits {
  // Zero means no cap, which is planned for as 10 Gbit/s.
  static PeelerLimits for_rate(double bits_per_second);

  // Anyone can drive the memory to the bounds. These leave most of it free: the filter gets at most a
  // quarter, and all the caches together an eighth.
  [[nodiscard]] PeelerLimits within(std::size_t memory_bytes, std::size_t peelers) const;
  [[nodiscard]] FilterPlan filter_plan() const { return FilterPlan::make(cells_per_second, filter_bytes); }

  std::size_t cached_keys = 16'384;  // For each Peeler.
  std::size_t filter_bytes = std::size_t{256} << 20U;
  double cells_per_second = 50'000;
};

// What all of a relay's Peelers share: the time, the onion keys and the one replay filter.
//
// The Peelers may peel at once, each on a thread of its own. None may be at work during advance() or
// set_limits(), or while a Peeler is made or destroyed.
class PeelerCommons {
 public:
  PeelerCommons(WallTime now, const PeelerLimits& limits, Random& random);

  // Whether advance() would change anything, which is so about once a step.
  [[nodiscard]] bool due(WallTime now) const {
    return step_at(now) > now_ || now >= onion_keys_.rotates_at();
  }
  // Moves time on, never back. Returns true if that replaced an onion key, and purged every Peeler's cache.
  bool advance(WallTime now);
  // After a change of rate. Peelers that exist keep the size of their caches.
  void set_limits(const PeelerLimits& limits);

  [[nodiscard]] Step now() const { return now_; }
  [[nodiscard]] const OnionKeys& onion_keys() const { return onion_keys_; }
  [[nodiscard]] ReplayFilter& filter() { return filter_; }
  [[nodiscard]] std::size_t filter_bytes() const { return filter_.bytes(); }

 private:
  friend class Peeler;

  void enrol(KeyCache& cache);
  void dismiss(KeyCache& cache);

  Random& random_;
  Step now_;
  std::size_t cached_keys_;
  OnionKeys onion_keys_;
  ReplayFilter filter_;
  std::vector<KeyCache*> caches_;
};

}  // namespace spindrift
