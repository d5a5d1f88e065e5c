#include "core/node/stockist.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr std::size_t kLeastBatch = 3 * kTailsPerLookUp;
// Each tail costs six key operations, so the directory's asking must not be able to use up a core.
constexpr Duration kTimePerTail = 4ms;
// After these it has not merely restarted, and asking the guards for news of it is no use.
constexpr unsigned kFailuresWorthNews = 4;

}  // namespace

Stockist::Stockist(Shop shop, std::vector<Authority> machines)
    : shop_{std::move(shop)}, machines_{std::move(machines)}, batch_{kLeastBatch} {}

Instant Stockist::poll(Instant now) {
  const TreeRoute& route = shop_.route;
  if (session_ && sees_restart()) give_up(now);
  if (!session_) {
    if (!route.ready()) return kNever;
    if (now < next_session_) return next_session_;
    open(now);
  }
  const bool tails_broke = leased_ && breakages_seen_ != route.breakages() && route.ready();
  if (tails_broke && now >= next_replacement_) publish(now, batch_, true);
  if (now >= next_batch_) publish(now, batch_, false);
  const Instant next = session_->poll(now);
  if (!session_->failed() && !refused_)
    return std::min({next, next_batch_, tails_broke ? next_replacement_ : kNever});
  give_up(now);
  return next_session_;
}

void Stockist::open(Instant now) {
  // Over the service's own outers, which the directory sees anyway: it must not be able to make us draw more.
  session_ = shop_.overlay.open_directory(shop_.tree, machines_[machine_]);
  last_seen_ = shop_.overlay.view().descriptor_of(machines_[machine_]);
  if (machines_.size() > 1 && failures_ < machines_.size()) session_->expect_prompt_answer(now);
  // The authority may have been away when the lease was granted.
  session_->ask(
      now,
      [this](Instant, const SessionBinding& binding) {
        return ClaimRequest{shop_.lease, 0, prove(shop_.identity.signing, binding)};
      },
      [this](Instant at, const Reply&) {
        // Even if our copy is refused as too old: it may hold a better one, and otherwise refuses the tails.
        leased_ = true;
        publish(at, batch_, true);
      });
}

// A restarted authority has lost the tails and the session, and a held request would take a minute to show
// it.
bool Stockist::sees_restart() {
  const Descriptor::Ptr before =
      std::exchange(last_seen_, shop_.overlay.view().descriptor_of(session_->authority()));
  return before && last_seen_ && !last_seen_->onion.continues(before->onion);
}

void Stockist::give_up(Instant now) {
  if (session_->failed() && failures_ < kFailuresWorthNews) shop_.overlay.on_directory_failure(now);
  session_->close(now);
  session_.reset();
  refused_ = leased_ = stocked_ = false;
  next_batch_ = kNever;
  machine_ = (machine_ + 1) % machines_.size();
  next_session_ = now + std::min<Duration>(250ms * ((1U << std::min(failures_++, 5U)) - 1), 5s);
}

void Stockist::publish(Instant now, std::size_t count, bool replace) {
  next_batch_ = kNever;
  if (replace) {
    breakages_seen_ = shop_.route.breakages();
    next_replacement_ = now + 500ms;
  }
  const auto compose = [this, count, replace](Instant at, const SessionBinding& binding) {
    const SigningKey& key = shop_.identity.signing;
    PublishRequest request{key.public_key(), replace, {}, prove(key, binding)};
    for (std::size_t i = 0; i < count; ++i) {
      const std::optional<Tail> tail = shop_.route.issue_tail(at, Lifetime::kStanding);
      if (tail) request.tails.push_back(PublishedTail{*tail, shop_.route.price()}.sign(key));
    }
    return request;
  };
  const auto on_reply = [this, number = ++publications_, replace, now](Instant at, const Reply& reply) {
    if (reply.status != Status::kOk) refused_ = true;
    if (reply.status == Status::kOk && number == publications_) on_wanted(at, replace, at - now);
  };
  session_->ask(now, compose, on_reply, !replace);
}

void Stockist::on_wanted(Instant now, bool replaced, Duration waited) {
  stocked_ = true;
  failures_ = 0;
  // A replacement is answered at once, as a receipt. Anything else is answered when more are wanted.
  if (replaced) return publish(now, 0, false);
  batch_ = std::clamp(waited < kLongestWait / 4 ? batch_ * 2 : batch_ / 2, kLeastBatch, kMostTailsPublished);
  next_batch_ = now + std::max<Duration>(0s, kTimePerTail * static_cast<int>(batch_) - waited);
}

}  // namespace spindrift
