#include "relay/forwarder.hpp"

#include "core/base/overloaded.hpp"
#include "core/cell/builder.hpp"

namespace spindrift {
namespace {

// Between two looks at the socket: about a third of a millisecond.
constexpr int kMissesPerPoll = 8;
constexpr int kQueuedPerPoll = 256;
// So many hits since the last poll mean that more are waiting in the socket.
constexpr std::uint64_t kHitsWhenBusy = 32;
// Misses then get a few percent of the time: a flood costs little, and new sessions still get their turns.
constexpr std::uint64_t kHitsPerMissWhenBusy = 256;
constexpr Duration kExpiryInterval = 10s;

}  // namespace

Forwarder::Forwarder(Instant now, Context& context, const Identity& identity, const Network& network,
                     ForwarderOptions options, DatagramSink& socket)
    : context_{context},
      identity_{identity},
      network_{network},
      addresses_{std::move(options.addresses)},
      exit_policy_{std::move(options.exit)},
      now_{now},
      wall_{context.clock.at(now)},
      peeler_{wall_, options.limits, context.random},
      descriptor_{
          Descriptor::sign(identity, addresses_, peeler_.onion_keys().schedule(), wall_, exit_policy_)},
      egress_{socket, options.bits_per_second, context.drops},
      neighbours_{peeler_.onion_keys()},
      clients_{identity.noise, context.random, egress_, context.drops},
      line_hash_{context.random} {}

void Forwarder::set_relays(RelayTable::Ptr relays) {
  relays_ = std::move(relays);
  neighbours_.retain(*relays_);
  authorities_.clear();
  for (const Authority& authority : network_.authorities) {
    if (const Relay* relay = relays_->find(authority.identity.signing))
      authorities_.push_back(relay->descriptor);
  }
}

void Forwarder::reconfigure(Instant now, const ForwarderOptions& options) {
  set_time(now);
  egress_.set_cap(now, options.bits_per_second - options.reserved_bits_per_second);
  if (addresses_ == options.addresses && exit_policy_ == options.exit) return;
  addresses_ = options.addresses;
  exit_policy_ = options.exit;
  // Only a later descriptor replaces an earlier one.
  const WallTime published = std::max(wall_, descriptor_->published + 1ms);
  descriptor_ =
      Descriptor::sign(identity_, addresses_, peeler_.onion_keys().schedule(), published, exit_policy_);
}

void Forwarder::set_time(Instant now) {
  now_ = now;
  wall_ = context_.clock.at(now);
  if (!peeler_.advance(wall_)) return;
  const OnionSchedule& schedule = peeler_.onion_keys().schedule();
  neighbours_.forget_own_key(schedule.newer_bit);
  descriptor_ = Descriptor::sign(identity_, addresses_, schedule, wall_, exit_policy_);
}

void Forwarder::receive(Instant now, const Endpoint& from, MutableBytes run, std::size_t datagram_size) {
  set_time(now);
  const Relay* neighbour = relays_->find(from);
  // By host, so that more ports or more addresses in one subnet do not win more turns.
  const std::size_t line = line_hash_(host_of(from).address.bytes) % FairQueue::kLines;
  egress_.begin(now, line);
  for_each_datagram(run, datagram_size,
                    [&](MutableBytes datagram) { receive_one(from, neighbour, line, datagram); });
}

void Forwarder::receive_one(const Endpoint& from, const Relay* neighbour, std::size_t line,
                            MutableBytes bytes) {
  ++counts_.received;
  const AttachServer::Greeting greeting{wall_, *descriptor_, authorities_};
  if (bytes.size() == kDatagramSize) {
    const CellView cell{bytes.first<kDatagramSize>()};
    if ((neighbour != nullptr && neighbours_.remove(*neighbour, wall_, cell)) ||
        clients_.receive(now_, from, false, cell, greeting)) {
      process(line, cell);
    }
  } else if (bytes.size() != kHalfSize) {
    context_.drops.count(Drop::kWrongSize);
  } else if (std::optional<Datagram> whole = clients_.receive_half(from, bytes)) {
    if (clients_.receive(now_, from, true, CellView{*whole}, greeting)) process(line, CellView{*whole});
  }
}

void Forwarder::process(std::size_t line, CellView cell) {
  last_heard_ = now_;
  if (catcher_ && catcher_(now_, cell)) return;
  const Peeler::Outcome outcome = peeler_.peel_cached(cell);
  if (!std::holds_alternative<Peeler::Miss>(outcome)) {
    ++counts_.cache_hits;
    ++arriving_hits_;
  }
  act(outcome, line, cell);
}

void Forwarder::act(const Peeler::Outcome& outcome, std::size_t line, CellView cell) {
  std::visit(Overloaded{[&](Drop reason) { context_.drops.count(reason); },
                        [&](Peeler::Miss) { wait_for_key(line, cell); },
                        [&](const Peeler::ToRelay& to) {
                          if (to.joined) ++counts_.joined;
                          send_on(to.relay, line, cell);
                        },
                        [&](const Peeler::ToClient& to) {
                          if (!clients_.hand_over(to.handle, cell))
                            return context_.drops.count(Drop::kUnknownHandle);
                          ++counts_.handed_over;
                        },
                        [&](const Peeler::ToRole& to) { deliver(to, cell); }},
             outcome);
}

void Forwarder::deliver(const Peeler::ToRole& to, CellView cell) {
  const bool to_exit = to.role == static_cast<std::uint64_t>(Role::kExit);
  const RoleHandler& role = to_exit ? exit_ : directory_;
  // A client may give a role a tail that leads back into it, and it must not be re-entered.
  if (!role || originating_ || (!to_exit && to.role != static_cast<std::uint64_t>(Role::kDirectory)))
    return context_.drops.count(Drop::kBadCommand);
  ++counts_.delivered;
  role(now_, to.payload_key, cell);
}

void Forwarder::send_on(RelayId next, std::size_t line, CellView cell) {
  // A head may end where its tail begins. Each pass uses up a slot, so this recursion is shallow.
  if (next == descriptor_->id) return process(line, cell);
  const Relay* relay = relays_->find(next);
  if (relay == nullptr || !neighbours_.apply(*relay, wall_, cell))
    return context_.drops.count(Drop::kUnknownRelay);
  egress_.send(relay->descriptor->addresses.front(), cell.bytes());
  ++counts_.forwarded;
}

void Forwarder::wait_for_key(std::size_t line, CellView cell) {
  if (!misses_.push(line, {}, now_, cell.bytes())) context_.drops.count(Drop::kMissQueueFull);
}

void Forwarder::originate(Instant now, const Tail& tail, const Payload& payload, std::size_t line) {
  set_time(now);
  egress_.begin(now, line);
  Datagram datagram;
  const CellView cell{datagram};
  build_cell({}, tail, payload, context_.random, cell);
  originating_ = true;
  send_on(tail.first, line, cell);
  originating_ = false;
}

void Forwarder::send_own(Instant now, RelayId next, CellView cell) {
  set_time(now);
  egress_.begin(now, 0);
  send_on(next, 0, cell);
}

Instant Forwarder::poll(Instant now) {
  set_time(now);
  serve_misses();
  if (now >= next_expiry_) {
    clients_.expire(now);
    next_expiry_ = now + kExpiryInterval;
  }
  const Instant next = std::min(next_expiry_, egress_.poll(now));
  return misses_.empty() ? next : now;
}

int Forwarder::misses_allowed() {
  const std::uint64_t before = std::exchange(arriving_hits_polled_, arriving_hits_);
  if (arriving_hits_ - before < kHitsWhenBusy) return kMissesPerPoll;
  const std::uint64_t earned = arriving_hits_ / kHitsPerMissWhenBusy - before / kHitsPerMissWhenBusy;
  return static_cast<int>(std::min<std::uint64_t>(earned, kMissesPerPoll));
}

void Forwarder::serve_misses() {
  const int allowed = misses_allowed();
  int computed = 0;
  for (int taken = 0; taken < kQueuedPerPoll && computed < allowed && !misses_.empty(); ++taken) {
    const FairQueue::Item& item = misses_.pop();
    const std::size_t line = item.line;
    Datagram datagram = item.bytes;
    const CellView cell{datagram};
    egress_.begin(now_, line);
    // An earlier cell in the queue may have brought the key in.
    Peeler::Outcome outcome = peeler_.peel_cached(cell);
    if (std::holds_alternative<Peeler::Miss>(outcome)) {
      outcome = peeler_.peel_uncached(cell);
      ++computed;
      ++counts_.cache_misses;
    } else {
      ++counts_.cache_hits;
    }
    act(outcome, line, cell);
  }
}

}  // namespace spindrift
