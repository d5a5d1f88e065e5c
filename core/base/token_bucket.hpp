#pragma once

#include <algorithm>

#include "core/base/time.hpp"

namespace spindrift {

// Allows `rate` events a second, and up to `burst` at once. It starts full.
class TokenBucket {
 public:
  TokenBucket(double rate, double burst) : rate_{rate}, burst_{burst}, tokens_{burst} {}

  void set_rate(Instant now, double rate, double burst) {
    refill(now);
    rate_ = rate;
    burst_ = burst;
  }
  [[nodiscard]] bool has(Instant now, double count = 1) {
    refill(now);
    return tokens_ >= count;
  }
  bool take(Instant now, double count = 1) {
    if (!has(now, count)) return false;
    tokens_ -= count;
    return true;
  }
  [[nodiscard]] Instant ready_at(double count = 1) const {
    return refilled_ + scaled(1s, std::max(0.0, count - tokens_) / rate_) + 1us;
  }

 private:
  void refill(Instant now) {
    if (now <= refilled_) return;
    tokens_ = std::min(burst_, tokens_ + rate_ * seconds_of(now - refilled_));
    refilled_ = now;
  }

  double rate_;
  double burst_;
  double tokens_;
  Instant refilled_ = kLongAgo;
};

}  // namespace spindrift
