#pragma once

#include <array>
#include <optional>

#include "core/base/token_bucket.hpp"
#include "core/session/delay_meter.hpp"

namespace spindrift {

// How many cells may be in flight, and how fast they may leave.
//
// Once a round trip it compares the mean delay over all paths with the least mean that it has seen; the
// difference is queueing. The window grows until that passes a limit, and is then cut by enough to empty the
// queue, so that sessions which share it all learn the true base and converge. Loss counts as congestion only
// if sending less makes it fall.
class Congestion {
 public:
  static constexpr double kLeastWindow = 8;
  static constexpr double kMostWindow = 8192;

  void on_acked();
  void on_lost() { ++round_.lost; }
  void on_round_trip(Instant sent, Duration time);
  void poll(Instant now, Duration round_trip);

  [[nodiscard]] bool allows(Instant now, std::size_t in_flight);
  void on_sent(Instant now, std::size_t in_flight);
  // When pacing next lets a burst go; never while the window is full.
  [[nodiscard]] Instant next_send(std::size_t in_flight) const;

  [[nodiscard]] double window() const { return window_; }
  // The share of cells that is lost however little is sent.
  [[nodiscard]] double random_loss() const;
  // Whether the window may grow by much in the next round trip.
  [[nodiscard]] bool growing_fast() const { return starting_ || clear_rounds_ > 6; }

 private:
  struct Round {
    Instant began = kLongAgo;
    double acked = 0;
    double lost = 0;
    double most_in_flight = 0;
    DelayMeter arrived{};  // Timely, but after a pause the quick paths arrive first.
    DelayMeter sent{};     // Unbiased, but complete only two rounds later.
  };

  void end_round(Instant now);
  double measure_queueing(bool pushing);
  bool drain_to_remeasure(Instant now, double queueing);
  bool answer_loss(double queueing, bool pushing);
  void answer_delay(double queueing);
  void cut(double factor);
  [[nodiscard]] double in_use() const { return std::max(round_.most_in_flight, earlier_[0].most_in_flight); }

  double window_ = 48;
  double window_at_cut_ = 0;
  bool starting_ = true;
  Round round_;
  std::array<Round, 2> earlier_;
  TokenBucket pacer_{1000, 48};
  double burst_ = 48;

  std::optional<double> base_;  // Seconds, like the other delays.
  Instant base_confirmed_{};
  unsigned draining_rounds_ = 0;
  double window_after_drain_ = 0;
  unsigned clear_rounds_ = 0;
  unsigned cuts_in_a_row_ = 0;
  unsigned rounds_to_hold_ = 0;

  // Recent outcomes that congestion does not explain.
  double random_outcomes_ = 0;
  double random_losses_ = 0;
  double proven_loss_ = 0;  // Seen to go on while little was sent, or after a cut.
  struct LossTest {
    double loss;
    double window;
    bool starting;
  };
  std::optional<LossTest> loss_test_;
};

}  // namespace spindrift
