#pragma once

#include <vector>

#include "core/base/time.hpp"

namespace spindrift {

// Divides a cap among clients. All are held to one rate, which is as high as the cap permits given that some
// want less.
class FairRate {
 public:
  static constexpr Duration kPeriod = 100ms;

  // In bytes a second, like the rest.
  explicit FairRate(double cap) : cap_{cap}, rate_{cap} {}

  // `used` has the bytes that each client moved in the time `elapsed`.
  void review(Duration elapsed, std::vector<double> used);
  [[nodiscard]] double cap() const { return cap_; }
  [[nodiscard]] double rate() const { return rate_; }

 private:
  double cap_;
  double rate_;
  double debt_ = 0;  // Clients that start together overshoot for a period, which later ones make good.
};

}  // namespace spindrift
