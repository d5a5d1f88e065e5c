#include "gui/model/rate_history.hpp"

#include <algorithm>

namespace spindrift::gui {
namespace {
// A shorter gap makes a spike of one burst. This also bounds the number of samples.
constexpr RateHistory::Time kShortestGap{0.5};
}  // namespace

void RateHistory::add(Time now, const Status& status) {
  if (last_ && now - last_->at < kShortestGap) return;
  Sample sample{now};
  const bool continues = last_ && last_->instance == status.instance && status.bytes_sent >= last_->sent &&
                         status.bytes_received >= last_->received;
  if (continues) {
    const double seconds = (now - last_->at).count();
    sample.sent = static_cast<double>(status.bytes_sent - last_->sent) / seconds;
    sample.received = static_cast<double>(status.bytes_received - last_->received) / seconds;
  }
  last_ = {now, status.instance, status.bytes_sent, status.bytes_received};
  samples_.push_back(sample);
  while (now - samples_.front().at > kSpan) samples_.pop_front();
}

double RateHistory::peak() const {
  double most = 0;
  for (const Sample& sample : samples_) most = std::max({most, sample.sent, sample.received});
  return most;
}

double RateHistory::ceiling() const {
  const double most = peak();
  double decade = 100'000.0 / 8;
  while (5 * decade < most) decade *= 10;
  return decade * (most <= decade ? 1 : most <= 2 * decade ? 2 : 5);
}

}  // namespace spindrift::gui
