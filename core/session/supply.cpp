#include "core/session/supply.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// Held beyond the known need, for the answer that a local program is about to give.
constexpr std::size_t kActiveSpare = 32;
// An idle session tops up only when it runs low, since topping up uses tails too.
constexpr std::size_t kIdleLow = 4;
constexpr std::size_t kIdleSpare = 9;
// A peer that lacks this many will use them at once.
constexpr std::size_t kBulk = 64;

}  // namespace

std::size_t Supply::available() const {
  return carrier_.kind() == Carrier::Kind::kToPublic ? TailStock::kMostTails : stock_.size();
}

std::optional<Tail> Supply::take(Instant now, WallTime wall, bool urgent) {
  return carrier_.kind() == Carrier::Kind::kToPublic ? carrier_.deliver_tail(now) : stock_.take(wall, urgent);
}

void Supply::set_need(Instant now, std::size_t cells, bool active) {
  active_ = active;
  if (now >= need_decays_at_) {
    need_ = active ? need_ * 7 / 8 : 0;
    need_decays_at_ = now + 1s;
  }
  need_ = carrier_.kind() == Carrier::Kind::kAtPublic ? cells : std::max(need_, cells);
}

std::size_t Supply::lacking() const {
  if (carrier_.kind() == Carrier::Kind::kToPublic) return 0;
  const std::size_t fresh = stock_.fresh();
  const bool foresees = carrier_.kind() == Carrier::Kind::kAtPublic;
  const bool busy = active_ && (!foresees || need_ > kIdleLow);
  if (!busy) return fresh < kIdleLow ? kIdleSpare - fresh : 0;
  const std::size_t spare = foresees ? kIdleLow : kActiveSpare;
  return std::max(fresh, std::min(spare + need_, stock_.most_wanted())) - fresh;
}

std::size_t Supply::owed() const {
  if (carrier_.is_public()) return 0;
  const std::size_t unmet = std::max(in_flight_, std::min(peer_lacks_, TailStock::kMostTails)) - in_flight_;
  return carrier_.kind() == Carrier::Kind::kToPublic ? std::min(unmet, earned_) : unmet;
}

void Supply::on_sent(const SentPacket& packet) {
  in_flight_ += packet.tails;
  earned_ -= std::min<std::size_t>(earned_, packet.tails);
}

void Supply::write(Instant now, std::size_t count, Draft& draft) {
  if (draft.out.room() < kFrameHeaderSize) return;
  count = std::min(count, (draft.out.room() - kFrameHeaderSize) / Tail::kSize);
  const Lifetime lifetime = peer_lacks_ >= kBulk ? Lifetime::kBrief : Lifetime::kStanding;
  MutableBytes frame_header;
  std::size_t written = 0;
  for (; written < count; ++written) {
    const std::optional<Tail> tail = carrier_.issue_tail(now, lifetime);
    if (!tail) break;
    if (written == 0) frame_header = draft.out.claim(kFrameHeaderSize);
    tail->write(draft.out);
  }
  if (written == 0) return;
  SpanWriter header{frame_header};
  begin_frame(header, FrameType::kTails, written * Tail::kSize);
  draft.record.tails += written;
}

}  // namespace spindrift
