#include "tests/sim/model/relays.hpp"

#include <algorithm>

namespace spindrift::sim {
namespace {

WallTime true_time(Instant now) { return WallTime{1'800'000'000s + now.time_since_epoch()}; }

}  // namespace

SimRelay::SimRelay(World& world, double bits_per_second, Store* store)
    : world{world},
      host{world.add_host()},
      seed{IdentitySeed::generate(world.random())},
      identity{seed},
      bits_per_second_{bits_per_second},
      store_{store},
      context_{world.random()} {}

ForwarderOptions SimRelay::options() const { return {{endpoint()}, bits_per_second_, {.cached_keys = 1024}}; }

void SimRelay::start(const Network& network) {
  node = std::make_unique<RelayNode>(world.random(), seed, network, options(),
                                     RelayNode::Sockets{host.socket(kDefaultPort), host.socket(++own_port_)},
                                     store_);
  if (store_ != nullptr) node->set_authority_time(world.now(), true_time(world.now()));
  host.run(this);
}

void SimRelay::start_forwarder(const Network& network) {
  context_.clock.set(world.now(), true_time(world.now()));
  lone_forwarder = std::make_unique<Forwarder>(world.now(), context_, identity, network, options(),
                                               host.socket(kDefaultPort));
  host.run(this);
}

void SimRelay::kill() {
  host.run(nullptr);
  node.reset();
  lone_forwarder.reset();
}

void SimRelay::receive(Instant now, std::uint16_t port, const Endpoint& from, MutableBytes datagram) {
  if (lone_forwarder) {
    lone_forwarder->receive(now, from, datagram, datagram.size());
  } else if (port == kDefaultPort) {
    node->receive(now, from, datagram, datagram.size());
  } else if (port == own_port_) {
    node->receive_own(now, from, datagram);
  }
}

Instant SimRelay::poll(Instant now) { return lone_forwarder ? lone_forwarder->poll(now) : node->poll(now); }

RelayNetwork::RelayNetwork(World& world, const Options& options)
    : world{world},
      authority{world, 0, &store},
      network{.name = "sim",
              .authorities = {{authority.identity.public_part(), {authority.endpoint()}}},
              .puzzle_bits = 4} {
  for (std::size_t i = 0; i < options.relays; ++i) {
    SimRelay& relay = relays.emplace_back(world, options.relay_bits_per_second, nullptr);
    if (options.share_one_table) {
      relay.start_forwarder(network);
      store.put_relay(relay.identity.signing.public_key(), {relay.lone_forwarder->descriptor()->encoded, 1});
    } else {
      relay.start(network);
    }
  }
  authority.start(network);
  world.run_for(1s);
  if (options.share_one_table) {
    const auto table = std::make_shared<const RelayTable>(authority.node->forwarder()->relays());
    for (SimRelay& relay : relays) relay.lone_forwarder->set_relays(table);
    return;
  }
  const auto knows_all = [&](const SimRelay& relay) {
    return relay.node->listed() && relay.node->forwarder()->relays().usable() == options.relays;
  };
  if (!world.run_until([&] { return std::ranges::all_of(relays, knows_all); }, 2min)) {
    throw std::runtime_error{"the relays were not all listed"};
  }
}

SimRelay& RelayNetwork::relay(RelayId id) { return *std::ranges::find(relays, id, &SimRelay::id); }

}  // namespace spindrift::sim
