#include "core/session/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace spindrift {
namespace {

// Enough queue for relays to find cells that share a next hop, and for branches to be told apart by it.
constexpr double kMostQueueing = 0.07;
// Less than this may be only the difference between one mix of paths and another.
constexpr double kClearQueueing = 0.025;
constexpr double kDeepestCut = 0.65;
constexpr Duration kShortestRound = 10ms;
constexpr Duration kBaseLife = 12s;
constexpr double kMostRandomLoss = 0.2;
constexpr double kBurstSeconds = 0.004;

}  // namespace

void Congestion::on_acked() {
  ++round_.acked;
  if (starting_ && window_ < 2 * in_use()) window_ = std::min(window_ + 1, kMostWindow);
}

void Congestion::on_round_trip(Instant sent, Duration time) {
  round_.arrived.add(time);
  for (Round* round : {&round_, &earlier_.front(), &earlier_.back()}) {
    if (sent >= round->began) return round->sent.add(time);
  }
}

void Congestion::poll(Instant now, Duration round_trip) {
  if (now - round_.began >= std::max(round_trip, kShortestRound) && round_.arrived.has_enough())
    end_round(now);
  const double rate = (starting_ ? 2 : 1.2) * window_ / std::max(seconds_of(round_trip), 0.0005);
  burst_ = std::max(2.0, rate * kBurstSeconds);
  pacer_.set_rate(now, rate, 2 * burst_);
}

bool Congestion::allows(Instant now, std::size_t in_flight) {
  return static_cast<double>(in_flight) < window_ && pacer_.has(now);
}

void Congestion::on_sent(Instant now, std::size_t in_flight) {
  pacer_.take(now);
  round_.most_in_flight = std::max(round_.most_in_flight, static_cast<double>(in_flight));
}

Instant Congestion::next_send(std::size_t in_flight) const {
  return static_cast<double>(in_flight) < window_ ? pacer_.ready_at(burst_) : kNever;
}

void Congestion::end_round(Instant now) {
  // A sender with only a handful of cells out is not the cause of any queue or loss.
  const bool pushing = in_use() > 2 * kLeastWindow || in_use() >= window_;
  const double queueing = measure_queueing(pushing);
  if (queueing < kClearQueueing || !pushing) base_confirmed_ = now;
  if (rounds_to_hold_ > 0) {
    --rounds_to_hold_;
  } else if (!drain_to_remeasure(now, queueing) && !answer_loss(queueing, pushing) && pushing) {
    answer_delay(queueing);
  }
  window_ = std::clamp(window_, kLeastWindow, kMostWindow);
  earlier_ = {round_, earlier_[0]};
  round_ = {.began = now};
}

double Congestion::measure_queueing(bool pushing) {
  if (const DelayMeter& complete = earlier_[1].sent; complete.has_enough()) {
    const double seen = complete.at_most();
    const double base = base_.value_or(seen);
    base_ = std::min(seen, pushing ? base : base + (seen - base) / 4);
  }
  if (base_) return std::max(0.0, round_.arrived.at_least() - *base_);
  const DelayMeter& first = (earlier_[0].arrived.has_enough() ? earlier_[0] : round_).arrived;
  return std::max(0.0, round_.arrived.at_least() - first.at_most());
}

// Delay that stands for long, or through several cuts, may be a change of paths or someone else's queue.
// Sending much less for a moment tells.
bool Congestion::drain_to_remeasure(Instant now, double queueing) {
  if (draining_rounds_ > 0) {
    if (--draining_rounds_ > 0) return true;
    base_ = round_.arrived.at_most();
    base_confirmed_ = now;
    window_ = window_after_drain_;
    return true;
  }
  if (now - base_confirmed_ < kBaseLife && cuts_in_a_row_ < 3) return false;
  window_after_drain_ = window_;
  window_ = std::min(window_, in_use()) * 0.7 * (1 - queueing / round_.arrived.mean());
  draining_rounds_ = 3;
  cuts_in_a_row_ = 0;
  starting_ = false;
  return true;
}

bool Congestion::answer_loss(double queueing, bool pushing) {
  const double outcomes = std::max(1.0, round_.acked + round_.lost);
  const double loss = round_.lost / outcomes;
  const double usual = random_loss();
  const double doubt = 0.01 + (4 + 3 * std::sqrt(std::max(usual, 0.01) * outcomes)) / outcomes;
  const std::optional<LossTest> test = std::exchange(loss_test_, std::nullopt);
  const bool queue_is_short = queueing < kMostQueueing / 2;

  if (test && queue_is_short && loss > test->loss * 0.6 && loss < test->loss * 1.25 &&
      loss <= kMostRandomLoss) {
    // The cut did not help, so it is taken back.
    random_outcomes_ = outcomes + 100;
    random_losses_ = random_outcomes_ * loss;
    proven_loss_ = loss;
    window_ = test->window;
    starting_ = test->starting;
    return true;
  }
  if (loss <= usual + doubt || !pushing) {
    if (queue_is_short || loss < usual) {
      const double kept = 1 - std::min(0.25, outcomes / 1000);
      random_outcomes_ = random_outcomes_ * kept + outcomes;
      random_losses_ = random_losses_ * kept + round_.lost;
    }
    // A proof goes stale, so that a wrong one is put to the test again.
    proven_loss_ =
        pushing ? proven_loss_ * 0.99 : std::max(proven_loss_, random_losses_ / (random_outcomes_ + 16));
    return false;
  }
  loss_test_ = {loss, window_, starting_};
  cut(1 - std::clamp(loss - usual + 0.1, 0.25, 0.5));
  return true;
}

double Congestion::random_loss() const {
  // Without the proof, a full queue could raise the estimate a little in every round.
  return std::min({kMostRandomLoss, 1.2 * proven_loss_, random_losses_ / (random_outcomes_ + 16)});
}

void Congestion::answer_delay(double queueing) {
  const double mean = round_.arrived.mean();
  if (queueing > (starting_ ? kMostQueueing / 2 : kMostQueueing)) {
    // What the paths deliver in a round trip with no queue, and a little less.
    const double fitting = (starting_ ? earlier_[0].most_in_flight : in_use()) * (1 - queueing / mean) * 0.92;
    ++cuts_in_a_row_;
    return cut(std::max(starting_ ? 0.4 : kDeepestCut, fitting / std::min(window_, 2 * in_use())));
  }
  cuts_in_a_row_ = 0;
  clear_rounds_ = queueing < kClearQueueing ? std::min(clear_rounds_ + 1, 12U) : clear_rounds_ / 2;
  if (starting_) return;
  // The same for most windows, so that small windows gain on large ones.
  const double step = std::max(std::min(8.0, 1 + window_ / 8), window_ / 100);
  // Just after a cut the queue is empty by design, which is no sign of spare capacity.
  const double patience = window_ < window_at_cut_ ? 6 : 2;
  const double next = window_ + std::max(step, window_ * std::min(0.5, 0.06 * (clear_rounds_ - patience)));
  // A window that was not used has not been shown to be safe.
  window_ = std::min(next, std::max(window_, 1.5 * round_.most_in_flight));
}

void Congestion::cut(double factor) {
  window_at_cut_ = std::min(window_, 2 * in_use());
  window_ = window_at_cut_ * std::min(factor, 0.9);
  starting_ = false;
  clear_rounds_ = 0;
  rounds_to_hold_ = 2;  // The effect takes that long to show.
}

}  // namespace spindrift
