#include "relay/directory/directory.hpp"

#include <algorithm>

namespace spindrift {
namespace {
constexpr Duration kSweepInterval = 2s;
constexpr Duration kLongestHold = kLongestWait - kSweepInterval;
}  // namespace

Directory::Directory(Instant now, const Node& node, Store& store, const IdentitySeed& authority)
    : office_{node.uplink.context(),       node.view, node.registration, store, node.identity,
              Identity{authority}.signing, now},
      registrar_{office_, node.uplink},
      sessions_{office_.context, node.identity.noise, node.forwarder,
                [this](Instant, const Ticket& ticket, const SessionBinding& binding, ByteView request) {
                  on_request({ticket, binding}, request);
                }} {
  node.forwarder.serve_directory(
      [this](Instant at, const PayloadKey& key, CellView cell) { sessions_.receive(at, key, cell); });
}

std::string_view Directory::problem() const {
  if (office_.network().find(office_.machine.signing.public_key()) == nullptr)
    return "the network does not name this node as an authority, so it serves as a plain relay; a signed "
           "update (`spindrift network propose`) adds it";
  if (!office_.named())
    return "the network names this node for another authority than its key; set `authority_key` to that "
           "authority's key file";
  return registrar_.ready() ? "" : "the directory's store does not answer; see the log";
}

void Directory::on_request(const Asker& asker, ByteView bytes) {
  const std::optional<Request> request = parse_request(bytes);
  if (!request) return answer(asker.ticket, {Status::kMalformed});
  std::visit([&](const auto& each) { handle(asker, each); }, *request);
}

void Directory::answer(const Ticket& ticket, Reply reply) {
  if (reply.status == Status::kMalformed || reply.status == Status::kBadSignature)
    office_.context.drops.count(Drop::kBadRecord);
  reply.serial = office_.network().serial;
  sessions_.answer(ticket, reply.encode());
}

Ledger::Done Directory::answerer(const Asker& asker) {
  return [this, ticket = asker.ticket](Reply reply) { answer(ticket, std::move(reply)); };
}

void Directory::handle(const Asker& asker, const TimeRequest& request) {
  answer(asker.ticket, {.document = time_document(request.nonce, office_.wall()).sign(office_.key).encode()});
}

void Directory::handle(const Asker& asker, const RelaysRequest& request) {
  if (!request.wait || has_news(request) || waiting_relays_.size() >= kMostWaiting)
    return answer(asker.ticket, news(request));
  // We have nothing that it wants, so a waiting request stays small.
  waiting_relays_.push_back(
      {asker.ticket, office_.now + kLongestHold, {.since = request.since, .serial = request.serial}});
}

bool Directory::has_news(const RelaysRequest& request) const {
  return bulletin_.has_news(office_.wall(), request) ||
         !office_.view.history().updates_after(request.serial).empty();
}

Reply Directory::news(const RelaysRequest& request) const {
  Reply reply = bulletin_.changes(office_.wall(), request);
  reply.updates = office_.view.history().updates_after(request.serial);
  return reply;
}

void Directory::handle(const Asker& asker, const RegisterRequest& request) {
  const Descriptor::Ptr descriptor = Descriptor::parse(request.descriptor);
  if (!descriptor) return answer(asker.ticket, {Status::kMalformed});
  if (!is_proof(request.proof, descriptor->identity.signing, asker.binding))
    return answer(asker.ticket, {Status::kBadSignature});
  if (office_.network().find(descriptor->identity.signing) != nullptr)
    sessions_.identify(asker.ticket, descriptor->identity.signing, true);
  registrar_.admit({descriptor, request.capacity_kbit, request.family, request.leaving},
                   [this, ticket = asker.ticket](Status status) { answer(ticket, {status}); });
}

void Directory::handle(const Asker& asker, const ClaimRequest& request) {
  const std::optional<Document> papers = Document::parse(request.document);
  const std::optional<Lease> terms =
      papers ? Lease::read(*papers, office_.network(), office_.wall()) : std::nullopt;
  if (!terms) return answer(asker.ticket, {Status::kMalformed});
  if (!is_proof(request.proof, terms->claim.identity.signing, asker.binding))
    return answer(asker.ticket, {Status::kBadSignature});
  if (!office_.named()) return answer(asker.ticket, {Status::kBusy});
  leases_.claim(*terms, *papers, request.solution, answerer(asker));
}

void Directory::handle(const Asker& asker, const PublishRequest& request) {
  if (!is_proof(request.proof, request.service, asker.binding))
    return answer(asker.ticket, {Status::kBadSignature});
  // The store is asked only once in a session, so that tails still flow while it is away.
  if (sessions_.identity_of(asker.ticket) == request.service) return shelve(asker.ticket, request);
  leases_.ledger().find(request.service, [this, ticket = asker.ticket, request](const Reply& found) {
    if (found.status != Status::kOk) return answer(ticket, {found.status});
    sessions_.identify(ticket, request.service, false);
    shelve(ticket, request);
  });
}

void Directory::shelve(const Ticket& ticket, const PublishRequest& request) {
  release_publisher(request.service);
  const TailShelf::Order order{static_cast<std::uint64_t>(ticket.session), ticket.stream};
  if (waiting_services_.size() >= kMostWaiting || !shelf_.put(office_.wall(), request, order))
    return answer(ticket, {Status::kFull});
  if (request.replace || shelf_.runs_low(request.service)) return answer(ticket, {});
  waiting_services_.emplace(request.service, WaitingService{ticket, office_.now + kLongestHold});
}

void Directory::handle(const Asker& asker, const LookUpRequest& request) {
  leases_.ledger().find(request.subject, [this, asker, solution = request.solution](Reply reply) {
    if (reply.status == Status::kOk) add_tails(asker, solution, reply);
    answer(asker.ticket, std::move(reply));
  });
}

void Directory::add_tails(const Asker& asker, std::uint64_t solution, Reply& reply) {
  const VerifyKey service = Lease::service_in(*Document::parse(reply.document));
  const unsigned price = shelf_.price(office_.now, service);
  if (Puzzle::worth(look_up_puzzle(asker.binding), solution) < price) {
    reply.price = static_cast<std::uint8_t>(price);
  } else if (sessions_.redeem(asker.ticket)) {
    reply.items = shelf_.take(office_.wall(), service);
    if (shelf_.runs_low(service)) release_publisher(service);
  }
}

void Directory::handle(const Asker& asker, const VoteRequest& request) {
  const Authority* sender = office_.network().find(sessions_.identity_of(asker.ticket));
  answer(asker.ticket, {sender != nullptr ? agreement_.receive(sender->signer(), request.document)
                                          : Status::kBadSignature});
}

void Directory::handle(const Asker& asker, const HolderRequest& request) {
  leases_.ledger().find_holders(request, answerer(asker));
}

// Only for authorities, since it lists every name.
void Directory::handle(const Asker& asker, const LeasesRequest& request) {
  if (office_.network().find(sessions_.identity_of(asker.ticket)) == nullptr)
    return answer(asker.ticket, {Status::kBadSignature});
  leases_.ledger().list(request, answerer(asker));
}

void Directory::release_publisher(const VerifyKey& service) {
  if (const auto waiting = waiting_services_.extract(service)) answer(waiting.mapped().ticket, {});
}

Instant Directory::poll(Instant now, const Contact::Declaration& own) {
  office_.now = now;
  if (office_.named() && own.descriptor && (own != declared_ || now >= next_declaration_)) {
    declared_ = own;
    next_declaration_ = now + 1min;
    registrar_.admit({own.descriptor}, [](Status) {});
  }
  sessions_.poll(now);
  Instant next = chair_.poll();
  next = std::min(next, registrar_.poll(chair_.held()));
  next = std::min(next, agreement_.poll(chair_.held() && registrar_.ready()));
  next = std::min({next, leases_.poll(), chair_.held() ? catch_up_.poll() : kNever, office_.view.poll(now)});
  poll_waiting();
  return std::min({next, sessions_.poll(now), next_sweep_});
}

void Directory::poll_waiting() {
  const Instant now = office_.now;
  const bool changed = std::exchange(announced_, office_.view.relays()) != office_.view.relays();
  const bool updated = std::exchange(announced_serial_, office_.network().serial) != office_.network().serial;
  if (!changed && !updated && now < next_sweep_) return;
  if (changed) bulletin_.update(office_.wall(), office_.view.catalogue());
  std::erase_if(waiting_relays_, [&](const WaitingRelay& waiting) {
    if (now < waiting.until && !has_news(waiting.request)) return false;
    answer(waiting.ticket, news(waiting.request));
    return true;
  });
  if (!updated && now < next_sweep_) return;
  next_sweep_ = now + kSweepInterval;
  shelf_.forget_expired(now, office_.wall());
  // After an update, the answer's serial tells a service that its tails may now belong elsewhere.
  std::erase_if(waiting_services_, [&](const auto& entry) {
    if (!updated && now < entry.second.until) return false;
    answer(entry.second.ticket, {});
    return true;
  });
}

}  // namespace spindrift
