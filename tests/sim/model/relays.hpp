#pragma once

#include "relay/relay_node.hpp"
#include "relay/store/sqlite_store.hpp"
#include "tests/sim/model/world.hpp"

namespace spindrift::sim {

WallTime true_time(Instant now);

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
  [[nodiscard]] Authority as_authority() const { return {identity.public_part(), {endpoint()}}; }
  [[nodiscard]] RelayId id() const { return relay_id_of(identity.signing.public_key()); }

  World& world;
  Host& host;
  IdentitySeed seed;
  Identity identity;
  // These take effect at the next start.
  IdentitySeed authority_seed;
  std::string family;
  Duration clock_error{};
  std::optional<ExitPolicy> exit_policy;
  ExitSessions::Host* exit_host = nullptr;
  Store* store;
  std::unique_ptr<RelayNode> node;
  std::unique_ptr<Forwarder> lone_forwarder;

 private:
  [[nodiscard]] ForwarderOptions options() const;

  double bits_per_second_;
  Context context_;
  std::uint16_t own_port_ = 40'000;
};

// Authorities and their relays, all listed by the time that the constructor returns.
class RelayNetwork {
 public:
  struct Options {
    std::size_t relays = 16;
    double relay_bits_per_second = 0;
    // A thousand relays that each verify a thousand descriptors take minutes, and show nothing new.
    bool share_one_table = false;
    std::size_t authorities = 1;
    // Low, since measuring a relay takes as many cells as this allows.
    std::uint32_t weight_cap_kbit = 1000;
    std::string first_store = ":memory:";
  };

  RelayNetwork(World& world, const Options& options);

  // With a store of its own. It is neither started nor named in the network.
  SimRelay& add_authority(const std::string& store = ":memory:");
  [[nodiscard]] SimRelay& relay(RelayId id);

  World& world;
  std::deque<SqliteStore> stores;
  std::deque<SimRelay> authorities;
  SimRelay& authority;  // The first.
  Network network;
  std::deque<SimRelay> relays;
};

}  // namespace spindrift::sim
