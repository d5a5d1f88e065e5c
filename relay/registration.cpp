#include "relay/registration.hpp"

#include <cmath>

namespace spindrift {
namespace {

constexpr Duration kRegisterInterval = 1min;
constexpr Duration kRetryInterval = 5s;
constexpr Duration kTimeInterval = 5min;
// In a large network something is always changing, so changes are collected for a while.
constexpr Duration kPausePerRelay = 2ms;

}  // namespace

Registration::Registration(Uplink& uplink, const Identity& identity, const Network& network,
                           double bits_per_second)
    : uplink_{uplink},
      identity_{identity},
      capacity_kbit_{static_cast<std::uint32_t>(std::ceil(bits_per_second / 1000))},
      view_{uplink.context(), network, NetworkView::Kind::kRelay} {}

Instant Registration::poll(Instant now, const Descriptor::Ptr& own) {
  if (!session_) {
    if (now < next_connect_) return next_connect_;
    connect(now);
  }
  if (now >= next_time_) {
    view_.ask_time(now, *session_);
    next_time_ = now + kTimeInterval;
  }
  if (own && (own != registered_ || now >= next_register_)) register_with(now, own);
  if (now >= next_changes_) wait_for_changes(now);

  const Instant next = session_->poll(now);
  if (!session_->failed()) return std::min({next, next_time_, next_changes_, own ? next_register_ : kNever});
  problem_ = "the directory does not answer; check the network file, and that UDP can leave this machine";
  session_.reset();
  next_connect_ = now + uplink_.context().random.between(100ms, 1s);
  return next_connect_;
}

void Registration::connect(Instant now) {
  session_ = view_.open_direct(now, uplink_);
  next_register_ = next_time_ = next_changes_ = now;
}

void Registration::register_with(Instant now, const Descriptor::Ptr& own) {
  registered_ = own;
  next_register_ = kNever;
  session_->ask(
      now,
      [this, own](Instant, const SessionBinding& binding) {
        return RegisterRequest{own->encoded, capacity_kbit_, prove(identity_.signing, binding)};
      },
      [this](Instant at, const Reply& reply) {
        const bool accepted = reply.status == Status::kOk;
        problem_ = accepted ? "" : describe(reply.status);
        next_register_ = at + (accepted ? kRegisterInterval : kRetryInterval);
      });
}

void Registration::wait_for_changes(Instant now) {
  next_changes_ = kNever;
  view_.ask_relays(now, *session_, true, [this](Instant at, bool sound) {
    next_changes_ =
        at + (sound ? 50ms + kPausePerRelay * static_cast<int>(relays()->usable()) : kRetryInterval);
  });
}

}  // namespace spindrift
