#pragma once

#include "core/runtime/clock.hpp"
#include "core/runtime/log.hpp"

namespace spindrift {

// Lets through one warning a minute, since a store that fails does so for every request.
class ProblemLog {
 public:
  void operator()(std::string_view cause_and_fix) {
    const Instant now = monotonic_now();
    if (now < quiet_until_) return;
    quiet_until_ = now + 1min;
    log_warning(cause_and_fix);
  }

 private:
  Instant quiet_until_ = kLongAgo;
};

}  // namespace spindrift
