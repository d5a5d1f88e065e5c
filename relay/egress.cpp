#include "relay/egress.hpp"

namespace spindrift {
namespace {

// Ethernet, IPv4 and UDP: the cap is meant for the interface.
constexpr double kOverhead = 14 + 20 + 8;
constexpr double kLargest = kDatagramSize + kOverhead;
constexpr double kBurstSeconds = 0.005;
// A thread that waits is woken no sooner, so a shorter stretch would cost it its turns.
constexpr Duration kLeastStretch = 1ms;
// The share dropped rises from none at the first delay to all at the second. Sessions aim well below both.
constexpr Duration kEarlyDropFrom = 150ms;
constexpr Duration kDropAllFrom = 500ms;

}  // namespace

Instant SharedCap::book(Instant now, Duration stretch, Duration burst) {
  const std::scoped_lock lock{mutex_};
  booked_until_ = std::max(booked_until_, now - burst) + stretch;
  return booked_until_;
}

Egress::Egress(DatagramSink& socket, double bits_per_second, DropCounts& drops)
    : socket_{socket}, drops_{drops} {
  set_cap(kLongAgo, bits_per_second);
}

void Egress::set_cap(Instant now, double bits_per_second) {
  const double rate = bits_per_second / 8;
  const double burst = std::max(2 * kLargest, rate * kBurstSeconds);
  bytes_per_second_ = rate;
  if (rate <= 0) {
    cap_.reset();
  } else if (cap_) {
    cap_->set_rate(now, rate, burst);
  } else {
    cap_.emplace(rate, burst);
  }
}

bool Egress::send_at_once(Instant now, const Endpoint& to, ByteView datagram) {
  now_ = now;
  if (!queue_.empty() || !may_send()) return false;
  transmit(to, datagram);
  return true;
}

void Egress::send(const Endpoint& to, ByteView datagram) {
  if (!send_at_once(now_, to, datagram) && !queue_.push(line_, to, now_, datagram))
    drops_.count(Drop::kCongested);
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
  if (!cap_ || socket_.congested()) return now + 1ms;
  return shared_ != nullptr ? credit_from_ : cap_->ready_at(kLargest);
}

bool Egress::may_send() { return !socket_.congested() && (!cap_ || has_credit()); }

bool Egress::has_credit() {
  if (shared_ == nullptr) return cap_->has(now_, kLargest);
  if (credit_ < kLargest) {
    const Duration stretch = std::max(kLeastStretch, scaled(1s, kLargest / bytes_per_second_) + 1us);
    credit_from_ = shared_->book(now_, stretch, std::max(2 * stretch, scaled(1s, kBurstSeconds)));
    credit_ += bytes_per_second_ * seconds_of(stretch);
  }
  return now_ >= credit_from_;
}

void Egress::transmit(const Endpoint& to, ByteView datagram) {
  const double cost = static_cast<double>(datagram.size()) + kOverhead;
  if (cap_ && shared_ != nullptr) {
    credit_ -= cost;
  } else if (cap_) {
    cap_->take(now_, cost);
  }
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
