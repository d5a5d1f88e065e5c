#include "core/node/publisher.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr std::size_t kLeastBatch = 3 * kTailsPerLookUp;
constexpr Duration kRenewInterval = 12h;
constexpr Duration kRetryAfterRefusal = 1min;
// Each tail costs six key operations, so the directory's asking must not be able to use up a core.
constexpr Duration kTimePerTail = 4ms;

}  // namespace

Publisher::Publisher(Overlay& overlay, const Identity& identity, Claim claim, std::shared_ptr<Tree> tree,
                     TreeRoute& route)
    : overlay_{overlay},
      identity_{identity},
      claim_{std::move(claim)},
      solution_{solve_puzzle(overlay.network(), claim_)},
      tree_{std::move(tree)},
      route_{route},
      batch_{kLeastBatch} {}

Instant Publisher::poll(Instant now) {
  if (!session_) {
    if (!route_.ready()) return kNever;
    if (now < next_session_) return next_session_;
    claim(now);
  }
  const bool tails_broke = leased_ && breakages_seen_ != route_.breakages() && route_.ready();
  if (tails_broke && now >= next_replacement_) publish(now, batch_, true);
  if (now >= next_batch_) publish(now, batch_, false);
  const Instant next = session_->poll(now);
  if (!session_->failed() && !restart_ && now < renew_at_) {
    return std::min({next, renew_at_, next_batch_, tails_broke ? next_replacement_ : kNever});
  }

  if (session_->failed()) overlay_.on_directory_failure(now);
  if (now < renew_at_ && state_ == State::kPublished) state_ = State::kClaiming;
  session_->close(now);
  session_.reset();
  next_session_ = now + (state_ == State::kRefused ? kRetryAfterRefusal : retry_gap_);
  retry_gap_ = std::min<Duration>(2 * retry_gap_ + 250ms, 5s);
  return next_session_;
}

void Publisher::claim(Instant now) {
  // Over the service's own outers, which the directory sees anyway: it must not be able to make us draw more.
  session_ = overlay_.open_directory(tree_);
  restart_ = leased_ = false;
  next_batch_ = kNever;
  renew_at_ = now + overlay_.context().random.between(kRenewInterval / 2, kRenewInterval);
  session_->ask(
      now,
      [this](Instant, const SessionBinding& binding) {
        return ClaimRequest{claim_.encoded, solution_, prove(identity_.signing, binding)};
      },
      [this](Instant at, const Reply& reply) { on_lease(at, reply); });
}

void Publisher::on_lease(Instant now, const Reply& reply) {
  const auto lease = Lease::verify(reply.document, overlay_.network(), overlay_.context().clock.at(now));
  if (reply.status != Status::kOk || !lease || lease->claim.encoded != claim_.encoded) {
    state_ = State::kRefused;
    refusal_ = reply.status == Status::kOk ? Status::kBadSignature : reply.status;
    restart_ = true;
    return;
  }
  ipv4_ = lease->ipv4;
  leased_ = true;
  publish(now, batch_, true);
}

void Publisher::publish(Instant now, std::size_t count, bool replace) {
  next_batch_ = kNever;
  if (replace) {
    breakages_seen_ = route_.breakages();
    next_replacement_ = now + 500ms;
  }
  const auto compose = [this, count, replace](Instant at, const SessionBinding& binding) {
    PublishRequest request{identity_.signing.public_key(), replace, {}, prove(identity_.signing, binding)};
    for (std::size_t i = 0; i < count; ++i) {
      const std::optional<Tail> tail = route_.issue_tail(at, Lifetime::kStanding);
      if (tail) request.tails.push_back(PublishedTail::sign(*tail, identity_.signing));
    }
    return request;
  };
  const auto on_reply = [this, number = ++publications_, replace, now](Instant at, const Reply& reply) {
    if (reply.status != Status::kOk) restart_ = true;
    if (reply.status == Status::kOk && number == publications_) on_wanted(at, replace, at - now);
  };
  session_->ask(now, compose, on_reply, !replace);
}

void Publisher::on_wanted(Instant now, bool replaced, Duration waited) {
  state_ = State::kPublished;
  retry_gap_ = {};
  // A replacement is answered at once, as a receipt. Anything else is answered when more are wanted.
  if (replaced) return publish(now, 0, false);
  batch_ = std::clamp(waited < kLongestWait / 4 ? batch_ * 2 : batch_ / 2, kLeastBatch, kMostTailsPublished);
  next_batch_ = now + std::max<Duration>(0s, kTimePerTail * static_cast<int>(batch_) - waited);
}

}  // namespace spindrift
