#include <gtest/gtest.h>

#include "tests/sim/model/cases.hpp"

namespace spindrift::sim {
namespace {

constexpr std::uint64_t kSize = 600'000;

bool finishes(Pair& pair, const Visit::Download& download, Duration limit) {
  return pair.world.run_until([&] { return download.received == kSize; }, limit) && download.intact;
}

TEST(Moving, EveryProfileCarriesADownload) {
  for (const Profile& profile : {kFastProfile, kBalancedProfile, kStrictProfile}) {
    Pair pair{1, {.profile = profile}};
    EXPECT_TRUE(finishes(pair, pair.visit->download(kSize), 10s)) << profile.name;
  }
}

TEST(Moving, ANetworkOfAnySizeWorks) {
  for (const std::size_t relays : {1, 2, 3, 5})
    EXPECT_TRUE((Pair{1, {.relays = {.relays = relays}}}.echo())) << relays;
}

TEST(Moving, TheFirstByteTakesUnderFiveRoundTrips) { EXPECT_LT(first_byte_case(1)["round_trips"], 5); }

TEST(Moving, ADownloadFollowsEitherEndToANewAddress) {
  for (const bool client : {true, false}) {
    Pair pair{2};
    const Visit::Download& download = pair.visit->download(kSize);
    pair.world.run_until([&] { return download.received > 0; }, 5s);
    (client ? pair.alice.host : pair.bob.host).move_to(IpAddress::v4(0x50000001));
    EXPECT_TRUE(finishes(pair, download, 10s));
  }
}

TEST(Moving, ANarrowPathCarriesHalvesAndAWiderOneWholeCellsAgain) {
  Pair pair{3};
  const auto split = [&] { return pair.alice.overlay->layers().stems(false).front()->link->split(); };
  pair.alice.host.largest_datagram = 1124 - 48;
  EXPECT_TRUE(finishes(pair, pair.visit->download(kSize), 20s));
  EXPECT_TRUE(split());
  pair.alice.host.largest_datagram = 1472;
  pair.world.run_for(1min);
  EXPECT_FALSE(split());
  EXPECT_TRUE(pair.echo());
}

TEST(Moving, ASessionWhoseTailsAllExpiredResumesUnnoticed) {
  Pair pair{4};
  const Visit::Download& download = pair.visit->download(kSize);
  pair.world.run_until([&] { return download.received > 0; }, 5s);
  pair.alice.host.connected = false;
  pair.world.run_for(4min);
  pair.alice.host.connected = true;
  EXPECT_TRUE(finishes(pair, download, 30s));
  EXPECT_EQ(pair.bob.service->visitors().size(), 1U);
}

TEST(Moving, ARestartedServiceIsReachedAgain) {
  Pair pair{5};
  pair.bob.restart();
  // What was sent to the old process is gone with it, as TCP would find.
  bool answered = false;
  for (int second = 0; second < 15 && !answered; ++second) answered = pair.echo(1s).has_value();
  EXPECT_TRUE(answered);
}

TEST(Moving, OpenSessionsOutliveTheDirectoryAndNewOnesFollowItsRestart) {
  Pair pair{6};
  SimClient carol{pair.relays};
  pair.world.run_for(5s);
  pair.relays.authority.kill();
  pair.world.run_for(20s);
  EXPECT_TRUE(pair.echo());

  pair.relays.authority.start(pair.relays.network);
  pair.world.tap = [&](const Host& from, const Endpoint& to, ByteView) {
    EXPECT_FALSE(&from == &pair.bob.host && to == pair.relays.authority.endpoint());
  };
  pair.world.run_for(60s);
  pair.visit = &carol.visit(pair.bob.name);
  EXPECT_TRUE(pair.echo());
}

TEST(Moving, ASessionOutlivesARestartOfEveryRelayInTurn) {
  Pair pair{7};
  for (SimRelay& relay : pair.relays.relays) {
    relay.kill();
    pair.world.run_for(2s);
    relay.start(pair.relays.network);
    pair.world.run_for(10s);
    ASSERT_TRUE(pair.echo(10s));
  }
}

}  // namespace
}  // namespace spindrift::sim
