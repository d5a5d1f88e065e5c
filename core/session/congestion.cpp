#include "core/session/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace spindrift {
namespace {

// Enough queue for relays to find cells that share a next hop, and to cover the noise in the mean.
constexpr double kTargetQueueing = 0.025;
constexpr Duration kShortestRound = 10ms;
constexpr Duration kBaseLife = 15s;
constexpr double kMostRandomLoss = 0.3;
constexpr double kBurstSeconds = 0.004;

}  // namespace

void Congestion::on_acked() {
  ++round_.acked;
  if (starting_ && window_ < 2 * std::max(round_.most_in_flight, last_most_in_flight_)) {
    window_ = std::min(window_ + 1, kMostWindow);
  }
}

void Congestion::poll(Instant now, Duration round_trip) {
  if (now - round_.began >= std::max(round_trip, kShortestRound) && round_.delays.has_enough())
    end_round(now);
  const double rate = (starting_ ? 2 : 1.25) * window_ / std::max(seconds_of(round_trip), 0.0005);
  burst_ = std::max(16.0, rate * kBurstSeconds);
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
  return static_cast<double>(in_flight) < window_ ? pacer_.ready_at(burst_ / 2) : kNever;
}

void Congestion::end_round(Instant now) {
  const DelayMeter& delays = round_.delays;
  const double base = std::min(base_.value_or(delays.at_most()), delays.at_most());
  base_ = base;
  const double queueing = std::max(0.0, delays.at_least() - base);

  if (!drain_to_remeasure(now, delays.at_most(), queueing) && !answer_loss(queueing)) {
    answer_delay(delays.mean(), queueing);
  }
  window_ = std::clamp(window_, kLeastWindow, kMostWindow);
  last_most_in_flight_ = round_.most_in_flight;
  round_ = {.began = now};
}

// Delay that has stood for long may be a change of paths and no queue. Sending less for a moment tells.
bool Congestion::drain_to_remeasure(Instant now, double estimate, double queueing) {
  if (draining_rounds_ > 0) {
    if (--draining_rounds_ == 0) {
      base_ = estimate;
      base_confirmed_ = now;
      window_ = window_before_drain_;
    }
    return true;
  }
  if (starting_ || queueing < kTargetQueueing / 2) base_confirmed_ = now;
  if (now - base_confirmed_ < kBaseLife) return false;
  window_before_drain_ = window_;
  window_ *= 0.7 * std::max(0.0, 1 - queueing / estimate);
  draining_rounds_ = 3;
  return true;
}

bool Congestion::answer_loss(double queueing) {
  if (rounds_to_hold_ > 0) {
    --rounds_to_hold_;
    return queueing < kTargetQueueing;
  }
  const double count = std::max(1.0, round_.acked + round_.lost);
  const double loss = round_.lost / count;
  const double doubt = 0.02 + 3 * std::sqrt(std::max(random_loss_, 0.01) / count);
  const std::optional<double> before = std::exchange(loss_before_cut_, std::nullopt);
  if (loss <= random_loss_ + doubt) {
    if (queueing < kTargetQueueing || loss < random_loss_) random_loss_ += (loss - random_loss_) / 8;
    random_loss_ = std::min(random_loss_, kMostRandomLoss);
    return false;
  }
  if (before && loss > *before / 2 && loss <= kMostRandomLoss && queueing < kTargetQueueing) {
    random_loss_ = loss;
    return false;
  }
  window_ = std::min(window_, std::max(round_.most_in_flight, last_most_in_flight_) * 2);
  window_ *= 1 - std::clamp(loss - random_loss_ + 0.1, 0.15, 0.5);
  starting_ = false;
  clear_rounds_ = 0;
  loss_before_cut_ = loss;
  rounds_to_hold_ = 2;  // Losses are found about that long after their cause.
  return true;
}

void Congestion::answer_delay(double mean, double queueing) {
  if (starting_ && queueing < kTargetQueueing) return;
  starting_ = false;
  clear_rounds_ = queueing < kTargetQueueing / 2 ? clear_rounds_ + 1 : 0;
  // A few cells more than the target allows, so that small windows gain on large ones until they are equal.
  const double wanted = window_ * (mean - queueing + kTargetQueueing) / mean + std::sqrt(window_);
  double next = (window_ + std::min(wanted, 2 * window_)) / 2;
  if (clear_rounds_ >= 2) next = std::max(next, window_ * std::min(1.5, 1 + 0.08 * clear_rounds_));
  // A window that was not used has not been shown to be safe.
  window_ = std::min(next, std::max(window_, 1.5 * round_.most_in_flight));
}

}  // namespace spindrift
