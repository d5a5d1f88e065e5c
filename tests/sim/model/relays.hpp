#pragma once

#include "relay/directory/sqlite_store.hpp"
#include "relay/relay_node.hpp"
#include "tests/sim/model/world.hpp"

namespace spindrift::sim {

// A relay or an authority, with all of its code but the sockets.
class SimRelay final : public Node {
 public:
  SimRelay(World& world, double bits_per_second, Store* store);

  void start(const Network& network);
  // Runs only the forwarder, which is told the relays and never registers.
  void start_forwarder(const Network& network);
  void kill();

  void receive(Instant now, std::uint16_t port, const Endpoint& from, MutableBytes datagram) override;
  Instant poll(Instant now) override;

  [[nodiscard]] Endpoint endpoint() const { return {host.address(), kDefaultPort}; }
  [[nodiscard]] RelayId id() const { return relay_id_of(identity.signing.public_key()); }

  World& world;
  Host& host;
  IdentitySeed seed;
  Identity identity;
  std::unique_ptr<RelayNode> node;
  std::unique_ptr<Forwarder> lone_forwarder;

 private:
  [[nodiscard]] ForwarderOptions options() const;

  double bits_per_second_;
  Store* store_;
  Context context_;
  std::uint16_t own_port_ = 40'000;
};

// An authority and its relays, all listed by the time that the constructor returns.
class RelayNetwork {
 public:
  struct Options {
    std::size_t relays = 16;
    double relay_bits_per_second = 0;
    // A thousand relays that each verify a thousand descriptors take minutes, and show nothing new.
    bool share_one_table = false;
  };

  RelayNetwork(World& world, const Options& options);

  [[nodiscard]] SimRelay& relay(RelayId id);

  World& world;
  SqliteStore store{":memory:"};
  SimRelay authority;
  Network network;
  std::deque<SimRelay> relays;
};

}  // namespace spindrift::sim
