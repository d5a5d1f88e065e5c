#include "core/node/time_keeper.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// A signed reply could only arrive because our clock was about right, so it may correct drift and no more. A
// directory that could move one client's clock could make it drop its guards, or fall back to a short route.
constexpr double kMostDrift = 200e-6;
constexpr double kMostCorrection = 4;
constexpr Duration kMostDisagreement = 5s;

}  // namespace

TimeKeeper::TimeKeeper(Context& context, const Network& network, Kind kind)
    : context_{context}, network_{network}, kind_{kind}, correction_{kMostDrift, kMostCorrection} {}

void TimeKeeper::on_guard_time(Instant now, WallTime time) { start(now, time); }

void TimeKeeper::on_greeting(Instant now, const Authority& authority, WallTime time) {
  greetings_[authority.signer()] = time.time_since_epoch() - now.time_since_epoch();
  const std::vector<WallTime> times = times_by(now, greetings_);
  const std::size_t needed = network_.majority();
  for (std::size_t first = 0; first + needed <= times.size(); ++first) {
    if (times[first + needed - 1] - times[first] > kMostDisagreement) continue;
    greetings_.clear();
    return start(now, times[first + (needed - 1) / 2]);
  }
}

void TimeKeeper::on_signed_time(Instant now, const Authority& authority, WallTime time) {
  signed_[authority.signer()] = time.time_since_epoch() - now.time_since_epoch();
  const std::vector<WallTime> times = times_by(now, signed_);
  const std::size_t needed = network_.majority();
  if (times.size() < needed) return;
  // Most of those heard so far could be liars, so the clock moves only as far as a majority of all says.
  const WallTime own = context_.clock.at(now);
  Duration error = std::clamp(own, times[times.size() - needed], times[needed - 1]) - own;
  while (!correction_.take(now, std::abs(seconds_of(error)))) error /= 2;
  set(now, own + error);
}

std::vector<WallTime> TimeKeeper::times_by(Instant now, const Offsets& offsets) const {
  std::vector<WallTime> times;
  for (const VerifyKey& signer : network_.signers()) {
    const auto found = offsets.find(signer);
    if (found != offsets.end()) times.emplace_back(found->second + now.time_since_epoch());
  }
  std::ranges::sort(times);
  return times;
}

void TimeKeeper::start(Instant now, WallTime time) {
  signed_.clear();
  correction_ = {kMostDrift, kMostCorrection};
  set(now, time);
}

void TimeKeeper::set(Instant now, WallTime time) {
  if (kind_ == Kind::kRelay) context_.clock.advance_to(now, time);
  if (kind_ == Kind::kClient) context_.clock.set(now, time);
}

}  // namespace spindrift
