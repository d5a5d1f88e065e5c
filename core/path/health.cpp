#include "core/path/health.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr unsigned kProbesPerRound = 3;
constexpr Duration kQuietAfterRound = 1s;
constexpr Duration kFirstRetry = 1s;
constexpr Duration kLongestRetry = 2min;
constexpr double kPassMark = 0.65;
constexpr double kMarkToReturn = 0.8;

}  // namespace

Health Health::unproven(Instant now) {
  Health health;
  health.down_since_ = health.next_probe_ = now;
  health.retry_gap_ = kFirstRetry / 2;
  return health;
}

void Health::suspect(Instant now) {
  if (sent_ == 0 && !down_since_ && now >= quiet_until_) next_probe_ = std::min(next_probe_, now);
}

bool Health::take_probe(Instant now, Duration timeout) {
  if (now < next_probe_) return false;
  ++sent_;
  next_probe_ = !down_since_ && sent_ < kProbesPerRound ? now + timeout / 8 : kNever;
  last_probe_ = now;
  verdict_at_ = now + timeout;
  return true;
}

void Health::on_echo(Instant now, bool in_time) {
  last_heard_ = now;
  if (sent_ == 0) return;
  if (in_time) answered_ = std::min(answered_ + 1, sent_);
  echoed_ = true;
  next_probe_ = kNever;
  if (!poor()) down_since_.reset();
}

void Health::judge(Instant now, Instant guard_heard) {
  if (now < verdict_at_) return;
  if (!echoed_ && guard_heard <= last_probe_) {
    verdict_at_ = now + 100ms;
    return;
  }
  const double kept = 1 - 0.04 * sent_;
  recent_sent_ = recent_sent_ * kept + sent_;
  recent_answered_ = recent_answered_ * kept + answered_;
  const bool echoed = echoed_;
  const bool lost_some = answered_ < sent_;
  abandon_round();
  quiet_until_ = now + kQuietAfterRound;
  if (echoed && !poor()) {
    down_since_.reset();
    // Traffic is steered away from a lossy stretch, and then raises too few suspicions to settle its case.
    next_probe_ = lost_some && recent_answered_ < recent_sent_ * kPassMark ? quiet_until_ : kNever;
    return;
  }
  retry_gap_ = echoed || !down_since_ ? kFirstRetry : std::min(kLongestRetry, 2 * retry_gap_);
  down_since_ = down_since_.value_or(now);
  next_probe_ = now + retry_gap_;
}

void Health::abandon_round() {
  if (sent_ > 0 || !down_since_) next_probe_ = down_since_ ? last_probe_ + retry_gap_ : kNever;
  verdict_at_ = kNever;
  sent_ = answered_ = 0;
  echoed_ = false;
}

bool Health::poor() const {
  return recent_sent_ >= 12 && recent_answered_ < recent_sent_ * (down_since_ ? kMarkToReturn : kPassMark);
}

}  // namespace spindrift
