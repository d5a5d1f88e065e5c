#include "relay/egress.hpp"

namespace spindrift {
namespace {

// Ethernet, IPv4 and UDP: the cap is meant for the interface.
constexpr double kOverhead = 14 + 20 + 8;
constexpr double kLargest = kDatagramSize + kOverhead;
constexpr double kBurstSeconds = 0.005;
// The share dropped rises from none at the first delay to all at the second. Sessions aim well below both.
constexpr Duration kEarlyDropFrom = 150ms;
constexpr Duration kDropAllFrom = 500ms;

}  // namespace

Egress::Egress(DatagramSink& socket, double bits_per_second, DropCounts& drops)
    : socket_{socket}, drops_{drops} {
  set_cap(kLongAgo, bits_per_second);
}

void Egress::set_cap(Instant now, double bits_per_second) {
  const double rate = bits_per_second / 8;
  const double burst = std::max(2 * kLargest, rate * kBurstSeconds);
  if (rate <= 0) {
    cap_.reset();
  } else if (cap_) {
    cap_->set_rate(now, rate, burst);
  } else {
    cap_.emplace(rate, burst);
  }
}

void Egress::send(const Endpoint& to, ByteView datagram) {
  if (queue_.empty() && may_send()) {
    transmit(to, datagram);
  } else if (!queue_.push(line_, to, now_, datagram)) {
    drops_.count(Drop::kCongested);
  }
}

Instant Egress::poll(Instant now) {
  now_ = now;
  while (!queue_.empty() && may_send()) {
    const FairQueue::Item& item = queue_.pop_in_order_until(now - kEarlyDropFrom);
    if (drops_early(item)) {
      drops_.count(Drop::kCongested);
    } else {
      transmit(item.to, ByteView{item.bytes}.first(item.size));
    }
  }
  if (queue_.empty()) return kNever;
  return cap_ && !socket_.congested() ? cap_->ready_at(kLargest) : now + 1ms;
}

bool Egress::may_send() { return !socket_.congested() && (!cap_ || cap_->has(now_, kLargest)); }

void Egress::transmit(const Endpoint& to, ByteView datagram) {
  if (cap_) cap_->take(now_, static_cast<double>(datagram.size()) + kOverhead);
  socket_.send(to, datagram);
}

bool Egress::drops_early(const FairQueue::Item& item) {
  const double share =
      seconds_of(now_ - item.queued - kEarlyDropFrom) / seconds_of(kDropAllFrom - kEarlyDropFrom);
  double& debt = drop_debt_[item.line];
  debt = share > 0 ? debt + std::min(share, 1.0) : 0;
  if (debt < 1) return false;
  debt -= 1;
  return true;
}

}  // namespace spindrift
