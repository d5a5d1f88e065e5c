#include "relay/directory/agreement.hpp"

#include <algorithm>

#include "core/records/fields.hpp"
#include "relay/directory/tally.hpp"

namespace spindrift {
namespace {

constexpr Duration kResignAfter = 20min;
// Votes grow with the network, and must cross it well within a round.
constexpr Duration kPeriodPerRelay = 10ms;
// Room for a full list, and far enough below a request's bound that any vote can be passed on.
constexpr std::size_t kMostVoteBytes = std::size_t{1} << 20U;

}  // namespace

Duration Agreement::period_length() const {
  Duration length = office_.network().list_period;
  // By doubling, so that authorities who hold different lists still share some starts.
  while (length < kPeriodPerRelay * static_cast<int>(office_.view.catalogue().list().relays.size()))
    length *= 2;
  return length;
}

std::size_t Agreement::rounds() const { return office_.network().blocking_minority(); }

// The period's last part is for the signatures.
WallTime Agreement::end_of_round(WallTime start, std::size_t round) const {
  return start + period_length() * static_cast<int>(round) / static_cast<int>(rounds() + 1);
}

Agreement::Period* Agreement::period_at(WallTime start) {
  const Duration length = period_length();
  const bool near = std::chrono::abs(office_.wall() - start) <= length;
  return near && start.time_since_epoch() % length == 0s ? &periods_[start] : nullptr;
}

Status Agreement::receive(const VerifyKey& sender, ByteView bytes) {
  std::optional<Document> document = Document::parse(bytes);
  if (!document) return Status::kMalformed;
  if (!voting_since_) return Status::kOk;
  if (document->kind() == DocumentKind::kListVote) return on_vote(*document);
  // Signatures travel with only the period's start for a body.
  Reader in{document->body()};
  Period* period = period_at(read_time(in));
  if (!in.done()) return Status::kMalformed;
  if (period == nullptr) return Status::kStale;
  period->signatures.insert_or_assign(sender, std::move(*document));
  collect_signatures(*period);
  return Status::kOk;
}

Status Agreement::on_vote(const Document& vote) {
  Reader in{vote.body()};
  const VerifyKey origin = in.array<32>();
  std::optional<RelayList> list = RelayList::parse(in.rest());
  if (!list || vote.body().size() > kMostVoteBytes) return Status::kMalformed;
  const std::vector<VerifyKey> signers = vote.signers(office_.network().signers());
  if (std::ranges::find(signers, origin) == signers.end()) return Status::kBadSignature;
  const WallTime start = list->published;
  Period* period = period_at(start);
  if (period == nullptr || office_.wall() >= end_of_round(start, std::min(signers.size(), rounds())))
    return Status::kStale;

  std::vector<RelayList>& held = period->votes[origin];
  if (held.size() == 2 || (held.size() == 1 && held.front().relays == list->relays)) return Status::kOk;
  held.push_back(std::move(*list));
  // Unless the last round has begun, in which case an honest one among its signers has passed it on already.
  if (office_.wall() >= end_of_round(start, rounds() - 1)) return Status::kOk;
  // Only with the signatures that hold: in a document stuffed with others, ours could displace the origin's.
  Document passed{vote.kind(), to_bytes(vote.body())};
  passed.merge(vote, signers);
  broadcast(passed.sign(office_.key));
  return Status::kOk;
}

Instant Agreement::poll(bool voting) {
  const WallTime wall = office_.wall();
  if (!voting) {
    voting_since_.reset();
    periods_.clear();
    return kNever;
  }
  const Duration length = period_length();
  const WallTime start = wall - wall.time_since_epoch() % length;
  const bool alone = office_.network().signer_count() == 1;
  if (!voting_since_) {
    voting_since_ = wall;
    // With nobody to wait for, a restarted authority need not keep its network waiting either.
    if (Period first; alone) {
      const WallTime moment = std::chrono::floor<std::chrono::milliseconds>(wall);
      vote(moment, first);
      decide(moment, first);
    }
  }
  std::erase_if(periods_, [&](const auto& entry) {
    return entry.first < start - length || entry.first > start + length;
  });
  // One that began before we did may already have our vote, from before a restart.
  if (start > *voting_since_) {
    Period& period = periods_[start];
    if (!period.voted) vote(start, period);
    const WallTime decides_at = alone ? start : end_of_round(start, rounds());
    if (wall < decides_at) return office_.now + (decides_at - wall);
    if (!period.decided) decide(start, period);
  }
  return office_.now + (start + length - wall);
}

void Agreement::vote(WallTime start, Period& period) {
  period.voted = true;
  const VerifyKey& self = office_.key.public_key();
  RelayList own{start, start + kListLife, registry_.vote()};
  if (office_.network().signer_count() > 1) {
    // A late one would reach some in time and not others.
    if (office_.wall() >= end_of_round(start, 1)) return;
    broadcast(Document{DocumentKind::kListVote, Writer{}.bytes(self).bytes(own.encode()).finish()}.sign(
        office_.key));
  }
  period.votes[self] = {std::move(own)};
}

void Agreement::decide(WallTime start, Period& period) {
  period.decided = true;
  std::vector<RelayList> votes;
  for (auto& [origin, held] : period.votes) {
    if (held.size() == 1) votes.push_back(std::move(held.front()));
  }
  period.votes.clear();
  const Network& network = office_.network();
  if (votes.size() < network.majority()) return;
  const RelayList list{start, start + kListLife, tally(votes, network.majority())};
  const Catalogue& held = office_.view.catalogue();
  if (list.relays == held.list().relays && std::chrono::abs(start - held.list().published) < kResignAfter &&
      held.document().has_majority(network.signers())) {
    return;
  }
  period.list = list.to_document().sign(office_.key);
  broadcast(period.list->with_body(DocumentKind::kRelayList, Writer{}.u48(millis_of(start)).finish()));
  collect_signatures(period);
}

void Agreement::collect_signatures(Period& period) {
  if (!period.list) return;
  for (const auto& [sender, signatures] : std::exchange(period.signatures, {}))
    period.list->merge(signatures, {&sender, 1});
  Catalogue& catalogue = office_.view.catalogue();
  if (!catalogue.take_list(office_.wall(), period.list->encode(), office_.network())) return;
  period.list.reset();
  for (const ListedRelay& relay : catalogue.list().relays) {
    if (const RelayRegistry::Record* record = registry_.find(relay.identity))
      catalogue.take(record->descriptor);
  }
}

void Agreement::broadcast(const Document& document) {
  const VoteRequest request{document.encode()};
  for (Contact* peer : office_.peers()) {
    if (!peer->accepted()) continue;
    peer->session().ask(office_.now, request, [](Instant, const Reply&) {});
    peer->session().hurry_latest();
  }
}

}  // namespace spindrift
