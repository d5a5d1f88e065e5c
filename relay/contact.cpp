#include "relay/contact.hpp"

namespace spindrift {
namespace {

constexpr Duration kRegisterInterval = 1min;
constexpr Duration kRetryInterval = 5s;
constexpr Duration kTimeInterval = 5min;
// In a large network something is always changing, so changes are collected for a while.
constexpr Duration kPausePerRelay = 2ms;

}  // namespace

Contact::Contact(Instant now, Uplink& uplink, NetworkView& view, const Identity& identity,
                 Authority authority)
    : uplink_{uplink}, view_{view}, identity_{identity}, authority_{std::move(authority)} {
  connect(now);
}

void Contact::connect(Instant now) {
  // On a new attachment, in case the old one's descriptor is why the session failed.
  session_.reset();
  uplink_.poll(now);
  session_ = view_.open_direct(now, uplink_, authority_);
  accepted_ = false;
  next_declaration_ = next_time_ = next_changes_ = now;
}

Instant Contact::poll(Instant now, const Declaration& declaration) {
  if (now < resumes_at_) return resumes_at_;
  if (now >= next_time_) {
    view_.ask_time(now, *session_);
    next_time_ = now + kTimeInterval;
  }
  // One at a time, or an earlier one could overtake a later.
  const bool due = now >= next_declaration_ || (declaration != declared_ && next_declaration_ != kNever);
  if (declaration.descriptor && due) declare(now, declaration);
  if (now >= next_changes_) wait_for_changes(now);

  const Instant next = session_->poll(now);
  if (!session_->failed()) {
    const bool outdated = declaration != declared_ && next_declaration_ != kNever;
    return std::min({next, next_time_, next_changes_,
                     !declaration.descriptor ? kNever
                     : outdated              ? now
                                             : next_declaration_});
  }
  problem_ = "the directory does not answer; check the network file, and that UDP can leave this machine";
  resumes_at_ = now + uplink_.context().random.between(100ms, 1s);
  connect(now);
  return resumes_at_;
}

void Contact::declare(Instant now, const Declaration& declaration) {
  declared_ = declaration;
  next_declaration_ = kNever;
  session_->ask(
      now,
      [this](Instant, const SessionBinding& binding) {
        return RegisterRequest{declared_.descriptor->encoded, declared_.capacity_kbit,
                               prove(identity_.signing, binding), declared_.family, declared_.leaving};
      },
      [this](Instant at, const Reply& reply) {
        accepted_ = reply.status == Status::kOk;
        problem_ = accepted_ ? "" : describe(reply.status);
        next_declaration_ = at + (accepted_ ? kRegisterInterval : kRetryInterval);
      });
}

void Contact::wait_for_changes(Instant now) {
  next_changes_ = kNever;
  const auto compose = [this](Instant at, const SessionBinding&) {
    RelaysRequest request = view_.request(at, since_);
    request.wait = true;
    return request;
  };
  const auto on_reply = [this](Instant at, const Reply& reply) {
    const bool sound = view_.apply(at, reply);
    since_ = sound ? std::min(reply.time, uplink_.context().clock.at(at) + kRetryInterval) : WallTime{};
    next_changes_ =
        at + (sound ? 50ms + kPausePerRelay * static_cast<int>(view_.relays()->usable()) : kRetryInterval);
  };
  session_->ask(now, compose, on_reply, true);
}

}  // namespace spindrift
