#include "tests/sim/model/relays.hpp"

#include <algorithm>

namespace spindrift::sim {

WallTime true_time(Instant now) { return WallTime{1'800'000'000s + now.time_since_epoch()}; }

SimRelay::SimRelay(World& world, double bits_per_second, Store* store)
    : world{world},
      host{world.add_host()},
      seed{IdentitySeed::generate(world.random())},
      identity{seed},
      authority_seed{seed},
      store{store},
      bits_per_second_{bits_per_second},
      context_{world.random()} {}

ForwarderOptions SimRelay::options() const {
  return {{endpoint()}, bits_per_second_, {.cached_keys = 1024}, exit_policy};
}

void SimRelay::start(const Network& network) {
  node = std::make_unique<RelayNode>(
      world.random(), seed, network, RelayOptions{options(), family},
      RelayNode::Sockets{host.socket(kDefaultPort), host.socket(++own_port_)},
      store != nullptr ? std::optional{RelayNode::DirectoryRole{*store, authority_seed}} : std::nullopt);
  if (exit_host != nullptr) node->serve_exit(*exit_host);
  if (store != nullptr) node->set_authority_time(world.now(), true_time(world.now()) + clock_error);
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
    lone_forwarder->receive(now, std::array{Received{from, datagram}});
  } else if (port == kDefaultPort) {
    node->receive(now, std::array{Received{from, datagram}});
  } else if (port == own_port_) {
    node->receive_own(now, from, datagram);
  }
}

Instant SimRelay::poll(Instant now) { return lone_forwarder ? lone_forwarder->poll(now) : node->poll(now); }

RelayNetwork::RelayNetwork(World& world, const Options& options)
    : world{world},
      authority{add_authority(options.first_store)},
      network{.name = "sim", .puzzle_bits = 4, .weight_cap_kbit = options.weight_cap_kbit} {
  while (authorities.size() < options.authorities) add_authority();
  for (const SimRelay& each : authorities) network.authorities.push_back(each.as_authority());
  for (std::size_t i = 0; i < options.relays; ++i) {
    SimRelay& relay = relays.emplace_back(world, options.relay_bits_per_second, nullptr);
    options.share_one_table ? relay.start_forwarder(network) : relay.start(network);
  }
  for (SimRelay& each : authorities) each.start(network);
  if (options.share_one_table) {
    world.run_for(1ms);
    for (SimRelay& relay : relays)
      authority.node->directory()->registry().add(true_time(world.now()),
                                                  {relay.lone_forwarder->descriptor()}, true);
    world.run_for(network.list_period);
  }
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

SimRelay& RelayNetwork::add_authority(const std::string& store) {
  return authorities.emplace_back(world, 0, &stores.emplace_back(store));
}

SimRelay& RelayNetwork::relay(RelayId id) { return *std::ranges::find(relays, id, &SimRelay::id); }

}  // namespace spindrift::sim
