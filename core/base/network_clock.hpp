#pragma once

#include <algorithm>

#include "core/base/time.hpp"

namespace spindrift {

// The network's time: what the authorities last said, carried on by the monotonic clock. The machine's own
// wall clock plays no part, so it may be wrong.
class NetworkClock {
 public:
  [[nodiscard]] bool known() const { return known_; }
  [[nodiscard]] WallTime at(Instant now) const { return std::max(floor_, origin_ + now.time_since_epoch()); }

  void set(Instant now, WallTime time) {
    origin_ = time - now.time_since_epoch();
    known_ = true;
  }
  // Like set(), but the clock stands still rather than step back: that would reopen a relay to replays.
  void advance_to(Instant now, WallTime time) {
    if (known_) floor_ = at(now);
    set(now, time);
  }

 private:
  WallTime origin_{};
  WallTime floor_{};
  bool known_ = false;
};

}  // namespace spindrift
