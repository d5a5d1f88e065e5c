#pragma once

#include <algorithm>

#include "core/path/tree.hpp"

namespace spindrift {

// A branch's recent delay and loss, to be shown to the user. No choice of relay or weight may read it.
class Gauge {
 public:
  // Forgets what it has measured if the branch now takes other relays, and returns true then.
  bool follow(const Branch& branch) {
    std::array<RelayId, kSlots> path{};
    std::ranges::transform(branch.relays, path.begin(), &Relay::id);
    if (path == path_) return false;
    *this = {};
    path_ = path;
    return true;
  }
  void on_round_trip(Duration time) { seconds_.add(seconds_of(time), kRoundTripsKept); }
  void on_outcome(bool lost) { lost_.add(lost ? 1 : 0, kOutcomesKept); }

  [[nodiscard]] std::optional<double> round_trip_seconds() const { return seconds_.value(); }
  [[nodiscard]] std::optional<double> loss() const { return lost_.value(); }

 private:
  static constexpr double kRoundTripsKept = 8;
  static constexpr double kOutcomesKept = 64;

  // The plain mean of the first `kept` samples, and a moving one from then on.
  struct Mean {
    double mean = 0;
    double count = 0;

    void add(double sample, double kept) {
      count = std::min(count + 1, kept);
      mean += (sample - mean) / count;
    }
    [[nodiscard]] std::optional<double> value() const {
      return count > 0 ? std::optional{mean} : std::nullopt;
    }
  };

  std::array<RelayId, kSlots> path_{};
  Mean seconds_;
  Mean lost_;
};

}  // namespace spindrift
