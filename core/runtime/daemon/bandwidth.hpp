#pragma once

#include <algorithm>

#include "core/base/time.hpp"

namespace spindrift {

// Bytes a second that several users share. Unlike a TokenBucket it can be overdrawn, so those who wait are
// served in turn, and each wakes only once.
class Bandwidth {
 public:
  Bandwidth(double rate, double burst) : rate_{rate}, burst_{burst}, balance_{burst} {}

  void set_rate(Instant now, double rate, double burst) {
    refill(now);
    rate_ = rate;
    burst_ = burst;
  }
  [[nodiscard]] double available(Instant now) {
    refill(now);
    return std::max(0.0, balance_);
  }
  // Returns how long it takes to earn what was lacking.
  Duration draw(Instant now, std::size_t bytes) {
    refill(now);
    balance_ -= static_cast<double>(bytes);
    return scaled(1s, std::max(0.0, -balance_) / rate_);
  }

 private:
  void refill(Instant now) {
    if (now <= refilled_) return;
    balance_ = std::min(burst_, balance_ + rate_ * seconds_of(now - refilled_));
    refilled_ = now;
  }

  double rate_;
  double burst_;
  double balance_;
  Instant refilled_ = kLongAgo;
};

}  // namespace spindrift
