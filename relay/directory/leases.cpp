#include "relay/directory/leases.hpp"

#include <algorithm>

namespace spindrift {
namespace {

using Hold = Ledger::Hold;
using Stage = Hold::Stage;

constexpr Duration kVoteLife = 10s;
constexpr Duration kLockLife = 15s;
// An authority that takes longer than this to answer is taken to be away.
constexpr Duration kCheckTimeout = 3s;
constexpr Price::Terms kClaimPrice{.per_second = 200, .free_burst = 1000, .per_bit = 50};

bool outlasts_usual(const Lease& lease, WallTime now) { return lease.expires > now + Lease::kLife + 1h; }

bool is_at_least(const std::optional<Hold>& hold, const Lease& terms, Stage stage) {
  return hold && hold->service == terms.claim.identity.signing && hold->stage >= stage;
}

bool holds_both(const Ledger::Page& page, const Lease& terms, Stage stage) {
  return is_at_least(page.address, terms, stage) &&
         (terms.claim.name.empty() || is_at_least(page.name, terms, stage));
}

// What keeps the key from these terms, among the holds of other keys that have come as far as `stage`.
Status obstacle(const Ledger::Page& page, const Lease& terms, Stage stage) {
  const VerifyKey& key = terms.claim.identity.signing;
  const auto rival = [&](const std::optional<Hold>& hold) {
    return hold && hold->service != key && hold->stage >= stage;
  };
  if (page.lease && page.lease->claim.identity.signing != key) return Status::kTaken;
  if (rival(page.name)) return page.name->stage >= Stage::kSigned ? Status::kTaken : Status::kBusy;
  return rival(page.address) ? Status::kAddressTaken : Status::kOk;
}

}  // namespace

Leases::Leases(Office& office) : office_{office}, ledger_{office}, price_{kClaimPrice} {}

void Leases::claim(const Lease& terms, const Document& papers, std::uint64_t solution, Ledger::Done done) {
  const Network& network = office_.network();
  if (papers.kind() == DocumentKind::kLease) {
    if (!is_granted(papers, network, office_.wall())) return done({Status::kBadSignature});
    return keep(terms, papers, std::move(done));
  }
  // Bytes that this version would not sign, or a lease of more than the usual life.
  if (!std::ranges::equal(papers.body(), terms.to_document().body())) return done({Status::kMalformed});
  if (outlasts_usual(terms, office_.wall())) return done({Status::kStale});
  const unsigned paid = Puzzle::worth(terms.puzzle(network), solution);
  if (paid < network.puzzle_bits)
    return done({.status = Status::kBadPuzzle, .price = static_cast<std::uint8_t>(network.puzzle_bits)});

  // Only the signatures that hold, so that an asker cannot choose what we store.
  Document votes = terms.to_document(DocumentKind::kLeaseVote);
  votes.merge(papers, network.signers());
  const bool elected = votes.has_majority(network.signers());

  const Bytes evidence = elected ? votes.encode() : Bytes{};
  ledger_.update(
      terms,
      [this, terms, paid, evidence](const Ledger::Page& page) {
        return consider(terms, evidence, paid, page);
      },
      [this, terms, evidence, done = std::move(done)](const Reply& reply) {
        const bool locked = reply.status == Status::kOk && reply.document.empty() && reply.items.empty();
        if (locked) return check_with_peers(terms, evidence, done);
        done(reply);
      });
}

Ledger::Change Leases::consider(const Lease& terms, const Bytes& votes, unsigned paid,
                                const Ledger::Page& page) {
  // A majority's votes for one key outweigh our own for another.
  if (const Status status = obstacle(page, terms, votes.empty() ? Stage::kVoted : Stage::kLocked);
      status != Status::kOk)
    return {{status}};
  // A lease that the authorities of today no longer vouch for is signed anew.
  const bool stands =
      page.lease && is_granted(*Document::parse(page.document), office_.network(), office_.wall());
  if (stands && (!terms.is_newer_than(*page.lease) || terms.ipv4 != page.lease->ipv4))
    return {{.status = Status::kStale, .document = page.document}};
  const bool renews = holds_both(page, terms, Stage::kSigned);
  // Any rival has been shown our evidence all along, and a liar must not block a renewal with a rival's
  // votes.
  if (renews && !votes.empty()) return sign(terms, votes);
  // Signing for no longer than we already have gives nothing away.
  if (renews && terms.expires <= std::min(page.address->until, page.name.value_or(*page.address).until))
    return sign(terms, votes);

  const VerifyKey& key = terms.claim.identity.signing;
  if (!votes.empty() && office_.network().signer_count() > 1)
    return {{}, Hold{key, Stage::kLocked, office_.wall() + kLockLife, votes}};
  if (const unsigned price = price_.bits(office_.now); paid < price && !renews)
    return {{.status = Status::kBadPuzzle, .price = static_cast<std::uint8_t>(price)}};
  // Once, or one solution could be sent again and again to raise the price for everyone.
  if (!holds_both(page, terms, Stage::kVoted)) price_.charge();
  if (office_.network().signer_count() == 1) return sign(terms, {});
  return {{.items = {terms.to_document(DocumentKind::kLeaseVote).sign(office_.key).encode()}},
          Hold{key, Stage::kVoted, office_.wall() + kVoteLife}};
}

Ledger::Change Leases::sign(const Lease& terms, const Bytes& votes) const {
  const VerifyKey& key = terms.claim.identity.signing;
  const Bytes lease = terms.to_document().sign(office_.key).encode();
  if (office_.network().signer_count() == 1)
    return {{.document = lease}, Hold{key, Stage::kGranted, terms.expires}, lease};
  // With a vote too, for the authorities to whom the claim is new.
  return {{.items = {lease, terms.to_document(DocumentKind::kLeaseVote).sign(office_.key).encode()}},
          Hold{key, Stage::kSigned, terms.expires, votes}};
}

void Leases::check_with_peers(const Lease& terms, const Bytes& votes, Ledger::Done done) {
  const auto same_key = [&](const auto& entry) {
    return entry.second.terms.claim.identity == terms.claim.identity;
  };
  if (checks_.size() >= kMostChecks || std::ranges::any_of(checks_, same_key)) return done({Status::kBusy});
  const std::uint64_t number = next_check_++;
  checks_.emplace(number, Check{terms, votes, std::move(done), office_.now + kCheckTimeout});
  for (Contact* peer : office_.peers()) {
    peer->session().ask(office_.now, HolderRequest{terms.claim.name, terms.ipv4},
                        [this, number, signer = peer->authority().signer()](Instant, const Reply& reply) {
                          on_holders(number, signer, reply);
                        });
  }
}

void Leases::on_holders(std::uint64_t number, const VerifyKey& peer, const Reply& reply) {
  const auto found = checks_.find(number);
  if (found == checks_.end() || reply.status != Status::kOk) return;
  Check& check = found->second;
  check.answered.insert(peer);
  const Claim& claim = check.terms.claim;
  for (const Bytes& item : std::span{reply.items}.first(std::min<std::size_t>(reply.items.size(), 2))) {
    const std::optional<Document> papers = Document::parse(item);
    const auto rival = papers ? Lease::read(*papers, office_.network(), office_.wall()) : std::nullopt;
    if (!rival || rival->claim.identity.signing == claim.identity.signing ||
        !is_granted(*papers, office_.network(), office_.wall()))
      continue;
    if (!claim.name.empty() && rival->claim.name == claim.name) {
      check.rival = papers->kind() == DocumentKind::kLease ? Status::kTaken : Status::kBusy;
    } else if (rival->ipv4 == check.terms.ipv4 && check.rival == Status::kOk) {
      check.rival = Status::kAddressTaken;
    }
  }
}

Instant Leases::poll() {
  const std::size_t others = office_.network().signer_count() - 1;
  for (auto at = checks_.begin(); at != checks_.end();) {
    const Check& check = at->second;
    // Even if a rival is known: its place is what bounds the questions that wait on the links.
    if (check.answered.size() < others && office_.now < check.until) {
      ++at;
    } else {
      conclude(checks_.extract(at++).mapped());
    }
  }
  return checks_.empty() ? kNever : checks_.begin()->second.until;
}

void Leases::conclude(const Check& check) {
  if (check.rival != Status::kOk) return check.done({check.rival});
  ledger_.update(
      check.terms,
      [this, terms = check.terms, votes = check.votes](const Ledger::Page& page) {
        if (!holds_both(page, terms, Stage::kLocked)) return Ledger::Change{{Status::kBusy}};
        return sign(terms, votes);
      },
      check.done);
}

void Leases::keep(const Lease& lease, const Document& granted, Ledger::Done done) {
  if (outlasts_usual(lease, office_.wall())) return done({Status::kStale});
  const auto decide = [this, lease, granted](const Ledger::Page& page) -> Ledger::Change {
    if (const Status status = obstacle(page, lease, Stage::kGranted); status != Status::kOk)
      return {{status}};
    const std::optional<Document> held = Document::parse(page.document);
    const bool same = held && std::ranges::equal(held->body(), granted.body());
    if (page.lease && !same && !lease.is_newer_than(*page.lease))
      return {{.status = Status::kStale, .document = page.document}};
    Document merged = same ? *held : Document{DocumentKind::kLease, to_bytes(granted.body())};
    merged.merge(granted, office_.network().signers());
    for (const Network::Former& former : office_.network().formers) merged.merge(granted, former.signers);
    const Bytes document = merged.sign(office_.key).encode();
    if (document == page.document) return {{.document = document}};
    return {{.document = document},
            Hold{lease.claim.identity.signing, Stage::kGranted, lease.expires, document},
            document};
  };
  ledger_.update(lease, decide, std::move(done));
}

}  // namespace spindrift
