#pragma once

#include <optional>

#include "core/base/token_bucket.hpp"
#include "core/session/delay_meter.hpp"

namespace spindrift {

// How many cells may be in flight, and how fast they may leave.
//
// Once a round trip it compares the mean delay over all paths with the least mean that it has seen, and
// steers the difference, which is queueing, to a small target. Loss counts as congestion only if sending
// less makes it fall.
class Congestion {
 public:
  static constexpr double kLeastWindow = 8;
  static constexpr double kMostWindow = 8192;

  void on_acked();
  void on_lost() { ++round_.lost; }
  void on_round_trip(Duration time) { round_.delays.add(time); }
  void poll(Instant now, Duration round_trip);

  [[nodiscard]] bool allows(Instant now, std::size_t in_flight);
  void on_sent(Instant now, std::size_t in_flight);
  // When pacing next lets a burst go; never while the window is full.
  [[nodiscard]] Instant next_send(std::size_t in_flight) const;

  [[nodiscard]] double window() const { return window_; }
  [[nodiscard]] bool starting() const { return starting_; }

 private:
  struct Round {
    Instant began = kLongAgo;
    double acked = 0;
    double lost = 0;
    DelayMeter delays{};
    double most_in_flight = 0;
  };

  void end_round(Instant now);
  bool answer_loss(double queueing);
  void answer_delay(double mean, double queueing);
  bool drain_to_remeasure(Instant now, double estimate, double queueing);

  double window_ = 48;
  bool starting_ = true;
  Round round_;
  double last_most_in_flight_ = 0;
  TokenBucket pacer_{1000, 48};
  double burst_ = 48;

  std::optional<double> base_;  // Seconds, like the other delays.
  Instant base_confirmed_{};
  unsigned draining_rounds_ = 0;
  double window_before_drain_ = 0;
  unsigned clear_rounds_ = 0;

  double random_loss_ = 0;
  std::optional<double> loss_before_cut_;
  unsigned rounds_to_hold_ = 0;
};

}  // namespace spindrift
