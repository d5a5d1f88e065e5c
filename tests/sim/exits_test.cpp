#include <gtest/gtest.h>

#include "client/tunnel/tunnel.hpp"
#include "tests/sim/model/relays.hpp"

namespace spindrift::sim {
namespace {

using ExitState = Outlet::State;

// An exit with no internet behind it, which counts the connections that it is asked for.
struct CountingExit final : ExitSessions::Host {
  void on_errand(Instant, SessionId client, const Errand& errand, std::unique_ptr<Conduit> conduit) override {
    if (errand.kind == Errand::Kind::kCheck) return conduit->answer({});
    asked.emplace_back(client, errand.host);
    if (errand.host == "down.example") return conduit->answer({ErrandAnswer::Status::kUnreachable});
    if (errand.host == "idle.example") return held.emplace_back(std::move(conduit))->answer({});
    conduit->answer({ErrandAnswer::Status::kRefused});
  }
  void on_packet(Instant, SessionId, ByteView) override {}
  void on_left(SessionId) override {}

  std::vector<std::pair<SessionId, std::string>> asked;
  std::vector<std::unique_ptr<Conduit>> held;
};

// A client's whole tunnel, with no interface, in a network with two exits.
struct ExitUser final : Node {
  explicit ExitUser(std::uint64_t seed, const std::string& choice = "auto", std::size_t relays = 8,
                    std::initializer_list<const char*> names = {"a", "b"})
      : world{seed, {}}, network{world, {.relays = relays}} {
    for (const char* name : names) {
      SimRelay& exit = network.relays.emplace_back(world, 0, nullptr);
      exit.exit_policy = ExitPolicy{.name = name};
      exit.exit_host = &exits;
      exit.start(network.network);
      EXPECT_TRUE(world.run_until([&] { return exit.node->listed(); }, 5min));
    }
    host.run(this);
    tunnel.set_exit(world.now(), ExitChoice::parse(choice));
    EXPECT_TRUE(comes_to(ExitState::kWorking, 30s));
  }
  ~ExitUser() override { host.run(nullptr); }

  void receive(Instant now, std::uint16_t, const Endpoint& from, MutableBytes datagram) override {
    tunnel.from_socket(now, from, datagram);
  }
  Instant poll(Instant now) override { return tunnel.poll(now); }

  [[nodiscard]] const Outlet& outlet() const { return tunnel.main().outlet(); }
  SimRelay& exit() { return network.relay(outlet().call()->exit().id()); }
  bool comes_to(ExitState state, Duration limit) {
    return world.run_until([&] { return outlet().state() == state; }, limit);
  }
  std::optional<ErrandAnswer::Status> dial(const std::string& isolation, const std::string& destination,
                                           std::uint16_t port = 80) {
    const auto status = std::make_shared<std::optional<ErrandAnswer::Status>>();
    tunnel.dial(world.now(), isolation, destination, port,
                [status](const ErrandAnswer& answer, std::unique_ptr<Conduit>) { *status = answer.status; });
    host.wake();
    world.run_until([&] { return status->has_value(); }, 40s);
    return *status;
  }

  void hold_connections(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      tunnel.dial(world.now(), "", "idle.example", 80,
                  [this](const ErrandAnswer&, std::unique_ptr<Conduit> conduit) {
                    if (conduit) held.push_back(std::move(conduit));
                  });
    }
    host.wake();
    world.run_for(10s);
  }

  std::vector<std::unique_ptr<Conduit>> held;
  CountingExit exits;
  World world;
  RelayNetwork network;
  Host& host = world.add_host();
  Tunnel tunnel{world.random(),
                {NetworkHistory{network.network},
                 kBalancedProfile,
                 AddressPlan{network.network, {}},
                 {},
                 NamePins{world.random()},
                 {},
                 IdentitySeed::generate(world.random())},
                host.socket(50'000),
                nullptr};
};

TEST(Exits, AutoWorksByAnotherWithinFifteenSecondsOfADeath) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    ExitUser user{seed};
    user.world.run_for(20s + 1300ms * seed);
    SimRelay& first = user.exit();
    first.kill();
    const auto has_moved = [&] {
      return user.outlet().state() == ExitState::kWorking && &user.exit() != &first;
    };
    EXPECT_TRUE(user.world.run_until(has_moved, 15s)) << seed;
  }
}

TEST(Exits, ANamedOneIsReportedAndThenFoundAgainAfterItsRestart) {
  ExitUser user{1, "b"};
  SimRelay& exit = user.exit();
  exit.kill();
  EXPECT_TRUE(user.comes_to(ExitState::kSilent, 15s));
  exit.start(user.network.network);
  EXPECT_TRUE(user.comes_to(ExitState::kWorking, 40s));
  EXPECT_EQ(&user.exit(), &exit);
}

TEST(Exits, LossAnOutageAndSleepAreNotBlamedOnTheExit) {
  ExitUser user{2};
  const ExitCall* const call = user.outlet().call();
  const SimRelay* const exit = &user.exit();
  const auto has_left = [&] { return user.outlet().call() != call || &user.exit() != exit; };
  user.world.links.loss = 0.02;
  EXPECT_FALSE(user.world.run_until(has_left, 5min));
  user.world.links.loss = 0;
  for (const bool asleep : {false, true}) {
    user.host.asleep = asleep;
    user.host.connected = false;
    EXPECT_FALSE(user.world.run_until(has_left, 3min));
    user.host.asleep = false;
    user.host.connected = true;
    user.host.wake();
    EXPECT_FALSE(user.world.run_until(has_left, 15s)) << asleep;
    EXPECT_EQ(user.outlet().state(), ExitState::kWorking) << asleep;
  }
  EXPECT_EQ(call->restarts(), 0U);
}

TEST(Exits, ASessionFullOfIdleConnectionsIsNotTakenForSilent) {
  ExitUser user{1};
  user.hold_connections(Streams::kMostOpen);
  user.hold_connections(1);  // In place of a check that was open.
  ASSERT_EQ(user.held.size(), Streams::kMostOpen);
  EXPECT_FALSE(user.world.run_until([&] { return user.outlet().state() != ExitState::kWorking; }, 2min));
}

TEST(Exits, ADestinationThatIsDownCostsNoOpenConnection) {
  ExitUser user{1, "auto", 10, {"a", "b", "c"}};
  user.hold_connections(1);
  std::set<RelayId> used;
  for (int i = 0; i < 60; ++i) {
    user.dial("", "down.example");
    user.world.run_for(2s);
    used.insert(user.exit().id());
  }
  EXPECT_EQ(used.size(), 3U);
  ASSERT_EQ(user.held.size(), 1U);
  EXPECT_FALSE(user.held.front()->is_cut());
}

TEST(Exits, NoBranchCrossesItsOwnExit) {
  // So few relays that exits are drawn for paths too.
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    ExitUser user{seed, "a", 4};
    const Tree& tree = user.outlet().call()->route().tree();
    for (const Branch& branch : tree.branches()) {
      for (const Relay& relay : branch.relays) EXPECT_NE(relay.id(), user.exit().id()) << seed;
    }
  }
}

TEST(Exits, EachIsolationHasItsOwnSessionAndNoExitHearsOfAnonOrOfWhatItRefuses) {
  ExitUser user{3};
  using Status = ErrandAnswer::Status;
  for (const char* isolation : {"", "one", "two", "one"})
    EXPECT_EQ(user.dial(isolation, "example.org"), Status::kRefused);
  const auto& asked = user.exits.asked;
  ASSERT_EQ(asked.size(), 4U);
  EXPECT_EQ(asked[1].first, asked[3].first);
  EXPECT_EQ((std::set{asked[0].first, asked[1].first, asked[2].first}).size(), 3U);
  for (const char* name : {"nobody.anon", "NoBody.ANON.", "bad_name.anon", "anon"})
    EXPECT_EQ(user.dial("", name), Status::kNoSuchName) << name;
  EXPECT_EQ(user.dial("", "example.org", 25), Status::kProhibited);
  EXPECT_EQ(user.dial("", "192.168.1.1"), Status::kProhibited);
  EXPECT_EQ(asked.size(), 4U);
}

}  // namespace
}  // namespace spindrift::sim
