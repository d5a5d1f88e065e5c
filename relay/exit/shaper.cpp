#include "relay/exit/shaper.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr std::size_t kCostOfHolding = 96;
constexpr std::size_t kTurnBytes = 4096;
constexpr std::size_t kSmallestWindow = 4096;
constexpr std::size_t kLargestDatagram = 65'535;
// For the way from the exit to a server and back, and for enough of a queue that the cap is always in use.
constexpr Duration kSlack = 250ms;

}  // namespace

bool Shaper::lets_pass(Instant now, std::size_t bytes) { return turns_.empty() && pay(now, bytes); }

bool Shaper::pay(Instant now, std::size_t bytes) {
  if (bytes_per_second_ == 0) return true;
  if (now >= ready_at_) ready_at_ = spend_(now, bytes);
  return ready_at_ <= now;
}

bool Shaper::hold(SessionId session, Way way, ByteView packet, bool has_window) {
  const auto known = queues_.find(session);
  const std::size_t waiting = known != queues_.end() ? known->second.bytes : 0;
  const std::size_t cost = packet.size() + kCostOfHolding;
  const std::size_t limit =
      has_window ? kMostBytesEach : std::min(kMostBytesEach, kLargestDatagram + 2 * share_of(kSlack));
  // The second half of the room is only for sessions that hold less than their part of it.
  const bool greedy = bytes_ > kMostBytes / 2 && waiting * queues_.size() > kMostBytes / 2;
  if (waiting + cost > limit || greedy || bytes_ + cost > kMostBytes) return false;
  if (known == queues_.end()) turns_.push_back(session);
  Queue& queue = queues_[session];
  queue.packets.push_back({way, to_bytes(packet)});
  queue.bytes += cost;
  bytes_ += cost;
  return true;
}

void Shaper::forget(SessionId session) {
  const auto queue = queues_.extract(session);
  if (!queue) return;
  bytes_ -= queue.mapped().bytes;
  std::erase(turns_, session);
}

std::size_t Shaper::share_of(Duration time) const {
  const auto sharers = static_cast<double>(std::max<std::size_t>(queues_.size(), 1));
  return static_cast<std::size_t>(bytes_per_second_ * seconds_of(time) / sharers);
}

// Less what waits already, so that many connections queue no more than one would.
std::size_t Shaper::window(SessionId session, Duration round_trip) const {
  if (bytes_per_second_ == 0) return std::numeric_limits<std::size_t>::max();
  const auto queue = queues_.find(session);
  const std::size_t waiting = queue != queues_.end() ? queue->second.bytes : 0;
  const std::size_t share = share_of(round_trip + kSlack);
  return std::clamp(share - std::min(share, waiting), kSmallestWindow,
                    std::max(kMostBytesEach - waiting, kSmallestWindow));
}

void Shaper::poll(Instant now) {
  while (!turns_.empty()) {
    const SessionId session = turns_.front();
    Queue& queue = queues_.at(session);
    const std::size_t size = queue.packets.front().bytes.size();
    if (queue.credit < size) {
      queue.credit += kTurnBytes;
      turns_.pop_front();
      turns_.push_back(session);
      continue;
    }
    if (!pay(now, size)) return;
    const Held held = std::move(queue.packets.front());
    queue.packets.pop_front();
    queue.credit -= size;
    queue.bytes -= size + kCostOfHolding;
    bytes_ -= size + kCostOfHolding;
    if (queue.packets.empty()) {
      queues_.erase(session);
      turns_.pop_front();
    }
    release_(session, held.way, held.bytes);
  }
}

}  // namespace spindrift
