#include "core/node/claimer.hpp"

#include <algorithm>

#include "core/records/ranking.hpp"

namespace spindrift {
namespace {

constexpr Duration kRenewInterval = 12h;
constexpr Duration kRetryAfterRefusal = 1min;
// For the authorities beyond the majority.
constexpr Duration kStragglers = 2s;
constexpr Duration kLongestAttempt = 30s;

}  // namespace

Claimer::Claimer(Overlay& overlay, const Identity& identity, Claim claim, std::shared_ptr<Tree> tree)
    : overlay_{overlay}, identity_{identity}, tree_{std::move(tree)}, terms_{std::move(claim)} {
  // The same at every start, so that a restarted service mostly proposes what it already holds.
  terms_.ipv4 =
      address_from(Reader{digest("spindrift v1 first address", {identity.signing.public_key()})}.u64());
}

std::uint32_t Claimer::address_from(std::uint64_t number) const {
  const Network& network = overlay_.network();
  const std::uint64_t blocks = (network.range_size() - network.local_size()) / 256;
  // Some programs refuse what looks like a network or broadcast address.
  const std::uint64_t offset = network.local_size() + number % blocks * 256 + 1 + number / blocks % 254;
  return network.ipv4_range.address.v4_value() + static_cast<std::uint32_t>(offset);
}

Instant Claimer::poll(Instant now) {
  if (!attempt_) {
    // New authorities may not know the lease, or the old ones' signatures may soon count no more.
    if (now < next_attempt_ && serial_ == overlay_.network().serial) return next_attempt_;
    const Instant next = tree_->poll(now);
    if (!tree_->ready() || !overlay_.context().clock.known()) return next;
    begin(now);
  }
  return poll_attempt(now);
}

void Claimer::begin(Instant now) {
  const WallTime expires =
      std::chrono::floor<std::chrono::days>(overlay_.context().clock.at(now)) + Lease::kLife;
  if (expires > terms_.expires) {
    terms_.expires = expires;
    terms_.revision = 0;
  }
  const Network& network = overlay_.network();
  serial_ = network.serial;
  attempt_.emplace(Attempt{Puzzle{terms_.puzzle(network), std::max(price_, network.puzzle_bits)},
                           terms_.to_document(DocumentKind::kLeaseVote), terms_.to_document()});
}

Instant Claimer::poll_attempt(Instant now) {
  if (attempt_->sessions.empty()) {
    const std::optional<std::uint64_t> solution = attempt_->puzzle.work();
    if (!solution) return now + Puzzle::kPause;
    attempt_->solution = *solution;
    attempt_->ends_at = now + kLongestAttempt;
    for (const auto& machines : rank_authorities(overlay_.network(), identity_.signing.public_key())) {
      attempt_->sessions.push_back(overlay_.open_directory(tree_, machines[failures_ % machines.size()]));
      if (failures_ + 1 < machines.size()) attempt_->sessions.back()->expect_prompt_answer(now);
    }
    ask_all(now, attempt_->votes);
  }
  const Attempt::Stage stage = attempt_->stage;
  Instant next = kNever;
  for (const auto& session : attempt_->sessions) next = std::min(next, session->poll(now));
  const auto busy = [](const auto& session) { return !session->failed() && !session->idle(); };
  if (now < attempt_->ends_at && std::ranges::any_of(attempt_->sessions, busy))
    return stage != attempt_->stage ? now : std::min(next, attempt_->ends_at);

  for (const auto& session : attempt_->sessions) session->close(now);
  Duration gap{};
  if (attempt_->stored.size() >= overlay_.network().majority()) {
    failures_ = price_ = 0;
    gap = kRenewInterval;
  } else {
    if (std::ranges::any_of(attempt_->sessions, &DirectorySession::failed))
      overlay_.on_directory_failure(now);
    gap = learn_from_refusals();
  }
  attempt_.reset();
  // At random, so that two who keep each other from a majority fall out of step.
  next_attempt_ = now + overlay_.context().random.between(gap / 2, gap);
  return next_attempt_;
}

void Claimer::ask_all(Instant now, const Document& document) {
  attempt_->refusals.clear();
  for (const auto& session : attempt_->sessions) {
    session->ask(
        now,
        [this, encoded = document.encode()](Instant, const SessionBinding& binding) {
          return ClaimRequest{encoded, attempt_->solution, prove(identity_.signing, binding)};
        },
        [this, signer = session->authority().signer()](Instant at, const Reply& reply) {
          on_reply(at, signer, reply);
        });
  }
}

void Claimer::on_reply(Instant now, const VerifyKey& signer, const Reply& reply) {
  Attempt& attempt = *attempt_;
  if (attempt.stage == Attempt::Stage::kAbandoned) return;
  const Network& network = overlay_.network();
  const std::optional<Document> shown = Document::parse(reply.document);
  const std::optional<Lease> held =
      shown ? Lease::verify(*shown, network, overlay_.context().clock.at(now)) : std::nullopt;
  if (held && held->claim.identity.signing == identity_.signing.public_key()) {
    on_held(now, signer, *held, *shown);
  } else if (reply.status != Status::kOk) {
    attempt.refusals[signer] = {.status = reply.status, .price = reply.price};
  }
  for (const Bytes& item : std::span{reply.items}.first(std::min<std::size_t>(reply.items.size(), 2))) {
    const std::optional<Document> part = Document::parse(item);
    if (part)
      (part->kind() == DocumentKind::kLease ? attempt.grant : attempt.votes).merge(*part, {&signer, 1});
  }
  advance(now);
}

// An authority has shown the lease that it holds for this key.
void Claimer::on_held(Instant now, const VerifyKey& signer, const Lease& held, const Document& document) {
  Attempt& attempt = *attempt_;
  const bool same = std::ranges::equal(document.body(), attempt.grant.body());
  if (same) {
    if (attempt.stage != Attempt::Stage::kStoring) attempt.grant = document;
    attempt.stored.insert(signer);
    return;
  }
  if (attempt.stage == Attempt::Stage::kStoring || terms_.is_newer_than(held)) {
    // A key keeps its address. The next attempt proposes that one, if this one fails.
    attempt.refusals[signer] = {Status::kBusy};
    attempt.held_address = held.ipv4;
    return;
  }
  terms_.ipv4 = held.ipv4;
  terms_.expires = held.expires;
  terms_.revision = held.revision + (held.claim.encoded == terms_.claim.encoded ? 0 : 1);
  attempt.stage = Attempt::Stage::kAbandoned;
  attempt.refusals.clear();
  attempt.held_address.reset();
  attempt.ends_at = now;
}

void Claimer::advance(Instant now) {
  Attempt& attempt = *attempt_;
  const Network& network = overlay_.network();
  const WallTime wall = overlay_.context().clock.at(now);
  const bool stored = attempt.stored.size() >= network.majority();
  if (attempt.stage < Attempt::Stage::kStoring && is_granted(attempt.grant, network, wall)) {
    attempt.stage = Attempt::Stage::kStoring;
    if (attempt.stored.size() < attempt.sessions.size()) ask_all(now, attempt.grant);
  } else if (attempt.stage == Attempt::Stage::kVoting && attempt.votes.has_majority(network.signers())) {
    attempt.stage = Attempt::Stage::kSigning;
    ask_all(now, attempt.votes);
  }
  if (stored) {
    lease_ = terms_;
    document_ = attempt.grant.encode();
    refusal_ = Status::kOk;
  }
  const bool hopeless = attempt.refusals.size() + network.majority() > attempt.sessions.size();
  if (stored || hopeless) attempt.ends_at = std::min(attempt.ends_at, now + kStragglers);
}

// Returns how long to wait.
Duration Claimer::learn_from_refusals() {
  const Duration usual = std::min<Duration>(250ms * (1U << std::min(failures_++, 6U)), 10s);
  std::map<Status, std::size_t> counts;
  unsigned cheapest = Puzzle::kMostBits;
  for (const auto& [signer, reply] : attempt_->refusals) {
    ++counts[reply.status];
    if (reply.status == Status::kBadPuzzle) cheapest = std::min<unsigned>(cheapest, reply.price);
  }
  // Each is believed only if it kept the claim from a majority, which a liar alone cannot do.
  const std::size_t enough = overlay_.network().blocking_minority();
  const auto failed =
      static_cast<std::size_t>(std::ranges::count_if(attempt_->sessions, &DirectorySession::failed));
  if (attempt_->refusals.size() + failed < enough) return usual;
  terms_.ipv4 = attempt_->held_address.value_or(terms_.ipv4);
  for (const auto& [status, count] : counts) {
    if (status == Status::kBadPuzzle) {
      price_ = cheapest + 1;
    } else if (status == Status::kAddressTaken && !attempt_->held_address) {
      terms_.ipv4 = address_from(overlay_.context().random.u64());
    } else if (status != Status::kBusy && status != Status::kAddressTaken &&
               status != Status::kStorageFailed && count >= enough) {
      refusal_ = status;
      return kRetryAfterRefusal;
    }
  }
  return usual;
}

}  // namespace spindrift
