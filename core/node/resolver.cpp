#include "core/node/resolver.hpp"

#include <algorithm>

#include "core/base/overloaded.hpp"
#include "core/records/names.hpp"

namespace spindrift {
namespace {

constexpr Duration kLeastTailLife = 5s;
// No longer than an idle session lasts, so that it links nothing that one session would not.
constexpr Duration kTreeLife = 5min;

bool answers(const Lease& lease, const Resolver::Subject& subject) {
  const VerifyKey& key = lease.claim.identity.signing;
  return std::visit(Overloaded{[&](const std::string& name) { return name == lease.claim.name; },
                               [&](const VerifyKey& asked) { return asked == key; },
                               [&](const IpAddress& address) {
                                 return address == IpAddress::v4(lease.ipv4) || address == ipv6_of(key);
                               }},
                    subject);
}

}  // namespace

void Resolver::resolve(Instant now, Subject subject, Done done) {
  if (const auto* asked = std::get_if<std::string>(&subject)) {
    const std::optional<std::string> name = canonical_name(*asked);
    const std::optional<VerifyKey> key = name ? key_in_name(*name) : std::nullopt;
    if (!name || (!key && !is_claimable(*name))) return done(Outcome::kNotFound, nullptr);
    subject = key ? Subject{*key} : Subject{*name};
  }
  if (const auto indexed = index_.find(subject); indexed != index_.end()) {
    const Known& known = known_.at(indexed->second);
    // An address goes on meaning what it meant when a program was given it.
    const bool fresh = now - known.fetched < kFreshFor || std::holds_alternative<IpAddress>(subject);
    if (fresh) return done(Outcome::kFound, &known.lease);
  }
  LookUp* pending = look_up(now, subject, overlay_.new_look_up_tree());
  if (pending == nullptr || pending->waiters.size() >= kMostWaiters) return done(Outcome::kFailed, nullptr);
  pending->waiters.push_back(std::move(done));
}

std::shared_ptr<Tree> Resolver::tree_for(Instant now, const VerifyKey& service) {
  RecentTree& recent = recent_trees_[service];
  if (!recent.tree || now >= recent.until) recent = {overlay_.new_tree(), now + kTreeLife};
  return recent.tree;
}

std::optional<Tail> Resolver::take_tail(Instant now, const VerifyKey& service,
                                        const std::shared_ptr<Tree>& tree, Instant since) {
  const auto found = known_.find(service);
  if (found != known_.end()) {
    Known& known = found->second;
    const WallTime wall = overlay_.context().clock.at(now);
    std::erase_if(known.tails, [&](const Tail& tail) {
      return known.fetched < since || !tail.lasts(wall, kLeastTailLife);
    });
    if (!known.tails.empty()) {
      const Tail tail = known.tails.back();
      known.tails.pop_back();
      return tail;
    }
    if (now < known.next_fetch) return std::nullopt;
  }
  look_up(now, service, tree);
  return std::nullopt;
}

Resolver::LookUp* Resolver::look_up(Instant now, const Subject& subject, std::shared_ptr<Tree> tree) {
  if (const auto found = look_ups_.find(subject); found != look_ups_.end()) return &found->second;
  if (look_ups_.size() >= kMostLookUps) return nullptr;
  LookUp& pending =
      look_ups_.emplace(subject, LookUp{overlay_.open_directory(std::move(tree))}).first->second;
  pending.session->ask(
      now, [subject](Instant, const SessionBinding&) { return LookUpRequest{subject}; },
      [this, subject, &pending](Instant at, const Reply& reply) {
        pending.outcome = accept(at, subject, reply, pending.service);
      });
  return &pending;
}

Instant Resolver::poll(Instant now) {
  std::erase_if(recent_trees_, [&](const auto& entry) { return now >= entry.second.until; });
  Instant next = kNever;
  for (auto at = look_ups_.begin(); at != look_ups_.end();) {
    DirectorySession& session = *at->second.session;
    next = std::min(next, session.poll(now));
    if (!session.failed() && !session.idle()) {
      ++at;
      continue;
    }
    if (session.failed()) overlay_.on_directory_failure(now);
    session.close(now);
    const auto finished = look_ups_.extract(at++);
    const LookUp& result = finished.mapped();
    if (const auto* key = std::get_if<VerifyKey>(&finished.key()); key != nullptr && known_.contains(*key)) {
      // A service that is offline has no tails, and asking at once would not change that.
      Known& known = known_.at(*key);
      known.fetch_gap = known.tails.empty() ? std::min<Duration>(2 * known.fetch_gap + 250ms, 10s) : 0s;
      known.next_fetch = now + known.fetch_gap;
    }
    const Lease* lease = result.outcome == Outcome::kFound ? &known_.at(result.service).lease : nullptr;
    for (const Done& done : result.waiters) done(result.outcome, lease);
    next = now;
  }
  return next;
}

Resolver::Outcome Resolver::accept(Instant now, const Subject& subject, const Reply& reply,
                                   VerifyKey& service) {
  if (reply.status != Status::kOk)
    return reply.status == Status::kNotFound ? Outcome::kNotFound : Outcome::kFailed;
  Context& context = overlay_.context();
  const std::optional<Lease> lease = Lease::verify(reply.document, overlay_.network(), context.clock.at(now));
  if (!lease || !answers(*lease, subject) || !is_trusted(subject, *lease)) {
    context.drops.count(Drop::kBadRecord);
    return Outcome::kFailed;
  }
  service = lease->claim.identity.signing;
  Known& known = remember(now, *lease);
  index_.insert_or_assign(subject, service);
  for (const Bytes& item : std::span{reply.items}.first(std::min(reply.items.size(), kTailsPerLookUp))) {
    Reader in{item};
    if (const auto tail = PublishedTail::verify(in.array<PublishedTail::kSize>(), service)) {
      known.tails.push_back(*tail);
    }
  }
  return Outcome::kFound;
}

bool Resolver::is_trusted(const Subject& subject, const Lease& lease) {
  const VerifyKey& key = lease.claim.identity.signing;
  // Or the directory could divert a program that already holds this address for another service.
  const auto holder = index_.find(IpAddress::v4(lease.ipv4));
  if (holder != index_.end() && holder->second != key) return false;
  const auto* name = std::get_if<std::string>(&subject);
  const NamePins::Verdict verdict = name != nullptr ? pins_.check(*name, key) : NamePins::Verdict::kMatches;
  if (verdict == NamePins::Verdict::kDiffers) mismatched_name_ = lease.claim.name;
  return verdict == NamePins::Verdict::kMatches;
}

Resolver::Known& Resolver::remember(Instant now, const Lease& lease) {
  const VerifyKey& key = lease.claim.identity.signing;
  const auto held = known_.find(key);
  if (held != known_.end()) {
    const Lease& before = held->second.lease;
    if (before.ipv4 != lease.ipv4 || before.claim.name != lease.claim.name) forget(key);
  } else if (known_.size() >= kMostServices) {
    const auto older = [](const auto& a, const auto& b) { return a.second.fetched < b.second.fetched; };
    forget(VerifyKey{std::ranges::min_element(known_, older)->first});
  }
  Known& known = known_.try_emplace(key, Known{lease, now}).first->second;
  known.lease = lease;
  known.fetched = now;
  known.tails.clear();
  for (const Subject& subject : {Subject{key}, Subject{IpAddress::v4(lease.ipv4)}, Subject{ipv6_of(key)}}) {
    index_.insert_or_assign(subject, key);
  }
  return known;
}

void Resolver::forget(const VerifyKey& service) {
  std::erase_if(index_, [&](const auto& entry) { return entry.second == service; });
  known_.erase(service);
}

}  // namespace spindrift
