#include "relay/forwarder.hpp"

#include "core/base/overloaded.hpp"
#include "core/cell/builder.hpp"

namespace spindrift {
namespace {

constexpr Duration kExpiryInterval = 10s;
// Busy workers do not wake the main thread, which must still move their time on and count their traffic.
constexpr Duration kWorkerCareInterval = 100ms;
constexpr Duration kMostClockDrift = 1s;

}  // namespace

Forwarder::Forwarder(Instant now, Context& context, const Identity& identity, const Network& network,
                     ForwarderOptions options, DatagramSink& socket)
    : context_{context},
      identity_{identity},
      network_{network},
      options_{std::move(options)},
      now_{now},
      wall_{context.clock.at(now)},
      egress_{socket, options_.bits_per_second, context.drops},
      commons_{.peeling{wall_, options_.limits, context.random},
               .clients{identity.noise, context.random, egress_, context.drops, gate_},
               .line_hash = ShortHash{context.random},
               .gate = gate_},
      conveyor_{commons_, *this, egress_, context.random, context.drops} {
  publish(wall_);
  commons_.id = descriptor_->id;
}

ForwardingWorker& Forwarder::add_worker(DatagramSink& socket, std::unique_ptr<Random> random) {
  const std::scoped_lock alone{gate_};
  commons_.clock = context_.clock;
  ForwardingWorker& worker =
      *workers_.emplace_back(std::make_unique<ForwardingWorker>(commons_, socket, std::move(random)));
  for_each_conveyor([&](Conveyor& each) { each.egress().share_cap(commons_.cap); });
  apply_cap();
  return worker;
}

void Forwarder::for_each_conveyor(const std::function<void(Conveyor&)>& visit) {
  visit(conveyor_);
  for (const auto& worker : workers_) visit(worker->conveyor_);
}

void Forwarder::apply_cap() {
  const double rate = options_.bits_per_second - options_.reserved_bits_per_second;
  for_each_conveyor([&](Conveyor& each) { each.egress().set_cap(now_, rate); });
}

void Forwarder::publish(WallTime time) {
  const OnionSchedule& schedule = commons_.peeling.onion_keys().schedule();
  descriptor_ = Descriptor::sign(identity_, options_.addresses, schedule, time, options_.exit);
}

void Forwarder::set_relays(RelayTable::Ptr relays) {
  authorities_.clear();
  for (const Authority& authority : network_.authorities) {
    if (const Relay* relay = relays->find(authority.identity.signing))
      authorities_.push_back(relay->descriptor);
  }
  const std::scoped_lock alone{gate_};
  commons_.relays.swap(relays);
  for_each_conveyor([&](Conveyor& each) { each.neighbours().retain(*commons_.relays); });
}

void Forwarder::catch_own_cells(OwnRelay::Catcher catcher) {
  catcher_ = std::move(catcher);
  const std::scoped_lock alone{gate_};
  commons_.catching = catcher_ != nullptr;
}

void Forwarder::set_open(bool open) {
  const std::scoped_lock alone{gate_};
  commons_.open = open;
}

void Forwarder::reconfigure(Instant now, const ForwarderOptions& options) {
  set_time(now);
  const ForwarderOptions before = std::exchange(options_, options);
  // Only a later descriptor replaces an earlier one.
  if (before.addresses != options.addresses || before.exit != options.exit)
    publish(std::max(wall_, descriptor_->published + 1ms));
  const std::scoped_lock alone{gate_};
  apply_cap();
  commons_.peeling.set_limits(options.limits);
  if (before.limits.cached_keys != options.limits.cached_keys) for_each_conveyor(&Conveyor::renew_cache);
}

void Forwarder::set_time(Instant now) {
  now_ = now;
  wall_ = context_.clock.at(now);
  conveyor_.set_time(now, wall_);
  const bool reset = !workers_.empty() && std::chrono::abs(commons_.clock.at(now) - wall_) > kMostClockDrift;
  if ((reset || commons_.peeling.due(wall_)) && advance()) publish(wall_);
}

bool Forwarder::advance() {
  const std::scoped_lock alone{gate_};
  commons_.clock = context_.clock;
  if (!commons_.peeling.advance(wall_)) return false;
  const bool replaced = commons_.peeling.onion_keys().schedule().newer_bit;
  for_each_conveyor([&](Conveyor& each) { each.neighbours().forget_own_key(replaced); });
  return true;
}

void Forwarder::receive(Instant now, std::span<const Received> datagrams) {
  set_time(now);
  conveyor_.receive(datagrams);
}

void Forwarder::collect_parcels(Instant now) {
  set_time(now);
  const auto open = [this](ParcelQueue::Parcel& parcel) {
    const CellView cell{parcel.bytes};
    std::visit(
        Overloaded{
            [&](const ParcelQueue::Other& other) { take_other(other.from, cell.bytes().first(parcel.size)); },
            [&](const ParcelQueue::Unpeeled& unpeeled) { conveyor_.process(unpeeled.line, cell); },
            [&](const Peeler::ToRole& to) { take_delivery(to, cell); }},
        parcel.label);
  };
  for (const auto& worker : workers_) worker->parcels_.collect(open);
}

void Forwarder::take_other(const Endpoint& from, MutableBytes datagram) {
  const bool split = datagram.size() == kHalfSize;
  std::optional<Datagram> joined = split ? commons_.clients.receive_half(from, datagram) : std::nullopt;
  if (split && !joined) return;
  const CellView cell = split ? CellView{*joined} : CellView{datagram.first<kDatagramSize>()};
  const std::size_t line = conveyor_.line_of(from);
  egress_.begin(now_, line);
  if (commons_.clients.receive(now_, from, split, cell, {wall_, *descriptor_, authorities_}))
    conveyor_.process(line, cell);
}

void Forwarder::take_delivery(const Peeler::ToRole& to, CellView cell) {
  const bool to_exit = to.role == static_cast<std::uint64_t>(Role::kExit);
  const RoleHandler& role = to_exit ? exit_ : directory_;
  // A client may give a role a tail that leads back into it, and it must not be re-entered.
  if (!role || originating_ || (!to_exit && to.role != static_cast<std::uint64_t>(Role::kDirectory)))
    return context_.drops.count(Drop::kBadCommand);
  ++delivered_;
  role(now_, to.payload_key, cell);
}

bool Forwarder::catches(std::size_t /*line*/, CellView cell) { return catcher_(now_, cell); }

void Forwarder::originate(Instant now, const Tail& tail, const Payload& payload, std::size_t line) {
  set_time(now);
  Datagram datagram;
  const CellView cell{datagram};
  build_cell({}, tail, payload, context_.random, cell);
  originating_ = true;
  conveyor_.send_on(tail.first, line, cell);
  originating_ = false;
}

void Forwarder::send_own(Instant now, RelayId next, CellView cell) {
  set_time(now);
  conveyor_.send_on(next, 0, cell);
}

Instant Forwarder::poll(Instant now) {
  set_time(now);
  const Instant next = conveyor_.poll();
  if (now >= next_expiry_) {
    commons_.clients.expire(now);
    next_expiry_ = now + kExpiryInterval;
  }
  return std::min({next, next_expiry_, workers_.empty() ? kNever : now + kWorkerCareInterval});
}

CellCounts Forwarder::counts() const {
  CellCounts sum = conveyor_.counts();
  sum.delivered = delivered_;
  const std::scoped_lock alone{gate_};
  for (const auto& worker : workers_) sum += worker->conveyor_.counts();
  return sum;
}

DropCounts Forwarder::drops() const {
  DropCounts sum = context_.drops;
  const std::scoped_lock alone{gate_};
  for (const auto& worker : workers_) sum += worker->drops_;
  return sum;
}

}  // namespace spindrift
