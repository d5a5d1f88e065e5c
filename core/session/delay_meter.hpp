#pragma once

#include <algorithm>
#include <cmath>

#include "core/base/time.hpp"

namespace spindrift {

// The mean, in seconds, of round trips that each took a different path.
class DelayMeter {
 public:
  void add(Duration time) {
    const double seconds = seconds_of(time);
    ++count_;
    sum_ += seconds;
    sum_of_squares_ += seconds * seconds;
  }

  [[nodiscard]] bool has_enough() const { return count_ >= 8; }
  [[nodiscard]] double mean() const { return sum_ / count_; }
  // The samples may have fallen on the quick paths or the slow: these bound the mean over all of them.
  [[nodiscard]] double at_most() const { return mean() + 2 * error(); }
  [[nodiscard]] double at_least() const { return mean() - error(); }

 private:
  [[nodiscard]] double error() const {
    return std::sqrt(std::max(0.0, sum_of_squares_ / count_ - mean() * mean()) / count_);
  }

  double count_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
};

}  // namespace spindrift
