#include "relay/directory/directory.hpp"

#include <algorithm>

namespace spindrift {
namespace {
constexpr Duration kTestTimeout = 4s;
constexpr Duration kSweepInterval = 2s;
}  // namespace

Directory::Directory(Instant now, Uplink& uplink, const Identity& identity, const Network& network,
                     Store& store, Forwarder& forwarder)
    : uplink_{uplink},
      context_{uplink.context()},
      identity_{identity},
      network_{network},
      forwarder_{forwarder},
      registry_{context_.clock.at(now), identity.signing, network, store},
      leases_{identity.signing, network, store, context_.random},
      sessions_{context_, identity.noise, forwarder,
                [this](Instant at, const Ticket& ticket, const SessionBinding& binding, ByteView request) {
                  on_request({at, context_.clock.at(at), ticket, binding}, request);
                }} {
  forwarder.serve_directory(
      [this](Instant at, const PayloadKey& key, CellView cell) { sessions_.receive(at, key, cell); });
}

void Directory::on_request(const Asker& asker, ByteView bytes) {
  std::optional<Reply> reply = Reply{Status::kMalformed};
  try {
    if (const std::optional<Request> request = parse_request(bytes)) {
      reply = std::visit([&](const auto& each) { return handle(asker, each); }, *request);
    }
  } catch (const StoreError&) {
    reply = Reply{Status::kStorageFailed};
  }
  if (!reply) return;
  if (reply->status == Status::kMalformed || reply->status == Status::kBadSignature)
    context_.drops.count(Drop::kBadRecord);
  sessions_.answer(asker.ticket, reply->encode());
}

std::optional<Reply> Directory::handle(const Asker& asker, const TimeRequest& request) const {
  return Reply{.document = time_document(request.nonce, asker.wall).sign(identity_.signing).encode()};
}

std::optional<Reply> Directory::handle(const Asker& asker, const RelaysRequest& request) {
  if (!request.wait || registry_.changed_since(request.since) || waiting_relays_.size() >= kMostWaiting) {
    return registry_.changes(asker.wall, request.since);
  }
  waiting_relays_.push_back({asker.ticket, asker.now + kLongestWait - kSweepInterval, request.since});
  return std::nullopt;
}

std::optional<Reply> Directory::handle(const Asker& asker, const RegisterRequest& request) {
  const Descriptor::Ptr descriptor = Descriptor::parse(request.descriptor);
  if (!descriptor) return Reply{Status::kMalformed};
  if (!is_proof(request.proof, descriptor->identity.signing, asker.binding))
    return Reply{Status::kBadSignature};
  if (const Status status = registry_.check(asker.wall, *descriptor); status != Status::kOk)
    return Reply{status};
  const std::uint32_t weight = request.capacity_kbit == 0
                                   ? RelayRegistry::kMostWeight
                                   : std::min(request.capacity_kbit, RelayRegistry::kMostWeight);
  if (registry_.is_reachable(*descriptor)) return Reply{admit(asker.wall, descriptor, weight)};

  // One test at a time for a key, so that an answer can only vouch for the address that was asked about.
  const Endpoint& address = descriptor->addresses.front();
  const auto clashes = [&](const Test& test) { return test.descriptor->identity == descriptor->identity; };
  if (tests_.size() >= kMostTests || std::ranges::any_of(tests_, clashes)) return Reply{Status::kFull};
  uplink_.poll(asker.now);  // Lets go of any attachment left from an earlier test.
  tests_.push_back({asker.ticket, asker.now + kTestTimeout, descriptor, weight,
                    uplink_.attach(asker.now, descriptor->identity, {address})});
  return std::nullopt;
}

std::optional<Reply> Directory::handle(const Asker& asker, const ClaimRequest& request) {
  const std::optional<Claim> claim = Claim::verify(request.claim);
  if (!claim) return Reply{Status::kMalformed};
  if (!solves_puzzle(network_, *claim, request.solution)) return Reply{Status::kBadPuzzle};
  if (!is_proof(request.proof, claim->identity.signing, asker.binding)) return Reply{Status::kBadSignature};
  return leases_.claim(asker.wall, *claim);
}

std::optional<Reply> Directory::handle(const Asker& asker, const PublishRequest& request) {
  if (!is_proof(request.proof, request.service, asker.binding)) return Reply{Status::kBadSignature};
  if (!leases_.find(asker.wall, request.service)) return Reply{Status::kNotFound};
  release_publisher(request.service);
  const TailShelf::Order order{static_cast<std::uint64_t>(asker.ticket.session), asker.ticket.stream};
  if (waiting_services_.size() >= kMostWaiting || !shelf_.put(asker.wall, request, order))
    return Reply{Status::kFull};
  if (request.replace || shelf_.runs_low(request.service)) return Reply{};
  waiting_services_.emplace(request.service,
                            Waiting{asker.ticket, asker.now + kLongestWait - kSweepInterval});
  return std::nullopt;
}

std::optional<Reply> Directory::handle(const Asker& asker, const LookUpRequest& request) {
  std::optional<StoredLease> lease = leases_.find(asker.wall, request.subject);
  if (!lease) return Reply{Status::kNotFound};
  Reply reply{.document = std::move(lease->document), .items = shelf_.take(asker.wall, lease->service)};
  if (shelf_.runs_low(lease->service)) release_publisher(lease->service);
  return reply;
}

Status Directory::admit(WallTime now, const Descriptor::Ptr& descriptor, std::uint32_t weight) {
  try {
    registry_.add(now, descriptor, weight);
  } catch (const StoreError&) {
    return Status::kStorageFailed;
  }
  return Status::kOk;
}

void Directory::release_publisher(const VerifyKey& service) {
  if (const auto waiting = waiting_services_.extract(service))
    sessions_.answer(waiting.mapped().ticket, Reply{}.encode());
}

Instant Directory::poll(Instant now) {
  const WallTime wall = context_.clock.at(now);
  // The authority is listed so that it can be reached, with no weight so that no path is drawn through it.
  if (own_descriptor_ != forwarder_.descriptor() && admit(wall, forwarder_.descriptor(), 0) == Status::kOk) {
    own_descriptor_ = forwarder_.descriptor();
  }
  sessions_.poll(now);
  poll_tests(now);
  const Instant next_list = now + (registry_.poll(wall) - wall);
  poll_waiting(now);
  return std::min({sessions_.poll(now), next_list, next_sweep_});
}

void Directory::poll_tests(Instant now) {
  std::erase_if(tests_, [&](const Test& test) {
    if (!test.link->up() && now < test.until) return false;
    const WallTime wall = context_.clock.at(now);
    Status status = test.link->up() ? registry_.check(wall, *test.descriptor) : Status::kUnreachable;
    if (status == Status::kOk) status = admit(wall, test.descriptor, test.weight);
    sessions_.answer(test.ticket, Reply{status}.encode());
    return true;
  });
}

void Directory::poll_waiting(Instant now) {
  const WallTime wall = context_.clock.at(now);
  const bool sweeping = now >= next_sweep_;
  if (std::exchange(announced_, registry_.table()) != registry_.table() || sweeping) {
    std::erase_if(waiting_relays_, [&](const Waiting& waiting) {
      if (now < waiting.until && !registry_.changed_since(waiting.since)) return false;
      sessions_.answer(waiting.ticket, registry_.changes(wall, waiting.since).encode());
      return true;
    });
  }
  if (!sweeping) return;
  next_sweep_ = now + kSweepInterval;
  shelf_.forget_expired(wall);
  std::erase_if(waiting_services_, [&](const auto& entry) {
    if (now < entry.second.until) return false;
    sessions_.answer(entry.second.ticket, Reply{}.encode());
    return true;
  });
}

}  // namespace spindrift
