#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "tests/sim/model/cases.hpp"

namespace spindrift::sim {
namespace {

std::set<VerifyKey> outers_of(const Tree& tree) {
  std::set<VerifyKey> outers;
  for (const Branch& branch : tree.branches()) outers.insert(branch.outer);
  return outers;
}

std::size_t busiest_branch(const TreeRoute& route) {
  BranchIndex best = 0;
  for (BranchIndex i = 0; i < Tree::kOuters; ++i) best = route.share(i) > route.share(best) ? i : best;
  return best;
}

// The outer of alice's busiest branch, and that branch.
std::pair<SimRelay*, std::size_t> busiest_outer(Pair& pair) {
  const TreeRoute& route = pair.visit->call->route();
  const std::size_t index = busiest_branch(route);
  return {&pair.relays.relay(route.tree().branches()[index].relays.back().id()), index};
}

Pair::Options large_network() { return {.relays = {.relays = 200, .share_one_table = true}}; }

void chat_for(Pair& pair, Duration duration) {
  for (const Instant end = pair.world.now() + duration; pair.world.now() < end; pair.world.run_for(20ms)) {
    pair.visit->send_echo();
  }
}

TEST(Paths, ATreeHasTwoGuardsFourMiddlesAndEightOutersAndNoRelayTwiceOnABranch) {
  Pair pair{1};
  std::array<std::set<RelayId>, 3> layers;
  std::map<RelayId, std::set<RelayId>> guards_of_middle;
  for (const Branch& branch : pair.visit->call->route().tree().branches()) {
    ASSERT_EQ(branch.relays.size(), 3U);
    EXPECT_EQ((std::set{branch.relays[0].id(), branch.relays[1].id(), branch.relays[2].id()}.size()), 3U);
    for (std::size_t i = 0; i < 3; ++i) layers[i].insert(branch.relays[i].id());
    guards_of_middle[branch.relays[1].id()].insert(branch.relays[0].id());
  }
  EXPECT_EQ(layers[0].size(), 2U);
  EXPECT_EQ(layers[1].size(), 4U);
  EXPECT_EQ(layers[2].size(), 8U);
  for (const auto& [middle, guards] : guards_of_middle) EXPECT_EQ(guards.size(), 1U);
}

TEST(Paths, AClientDrawsOutersForEachSessionAndAServiceKeepsItsOwnAcrossARestart) {
  Pair pair{2, large_network()};
  const std::set<VerifyKey> first = outers_of(pair.visit->call->route().tree());
  SimService carol{pair.relays, "carol.anon"};
  ASSERT_TRUE(pair.world.run_until([&] { return carol.published(); }, 30s));
  pair.visit = &pair.alice.visit(carol.name);
  ASSERT_TRUE(pair.echo());
  EXPECT_NE(outers_of(pair.visit->call->route().tree()), first);

  const PinnedRelays pinned = pair.bob.overlay->layers().pinned();
  const std::set<VerifyKey> outers = outers_of(pair.bob.service->door().tree());
  pair.bob.restart();
  ASSERT_TRUE(pair.world.run_until([&] { return pair.bob.published(); }, 30s));
  EXPECT_EQ(pair.bob.overlay->layers().pinned(), pinned);
  EXPECT_EQ(outers_of(pair.bob.service->door().tree()), outers);
}

TEST(Paths, AServiceThatHangsUpIsCalledAgainOverTheSameOutersForAWhile) {
  Pair pair{2};
  const std::set<VerifyKey> first = outers_of(pair.visit->call->route().tree());
  for (const Duration wait : {Duration{1s}, Duration{6min}}) {
    pair.bob.service->close(pair.world.now());
    pair.world.run_for(wait);
    ASSERT_TRUE(pair.visit->call->over());
    pair.visit = &pair.alice.visit(pair.bob.name);
    ASSERT_TRUE(pair.echo());
    EXPECT_EQ(outers_of(pair.visit->call->route().tree()) == first, wait < 5min);
  }
}

TEST(Paths, OnlyANodesFirstStartShowsItToAnAuthority) {
  World world{1, {}};
  RelayNetwork relays{world, {.relays = 6}};
  SimService bob{relays, "bob.anon"};
  std::size_t contacts = 0;
  world.tap = [&](const Host& from, const Endpoint& to, ByteView) {
    if (&from == &bob.host && to == relays.authority.endpoint()) ++contacts;
  };
  ASSERT_TRUE(world.run_until([&] { return bob.published(); }, 30s));
  EXPECT_GT(std::exchange(contacts, 0), 0U);
  // The list on disk is current the first time, and stale the second.
  for (const Duration off : {Duration{1min}, Duration{70min}}) {
    bob.host.asleep = true;
    world.run_for(off);
    bob.host.asleep = false;
    bob.restart();
    EXPECT_TRUE(world.run_until([&] { return bob.published(); }, 10s));
    EXPECT_EQ(contacts, 0U);
  }
}

TEST(Paths, AnOutageChangesNoPinnedRelayAndShowsTheClientToNoMoreThanItsSample) {
  Pair pair{3};
  const std::vector<RelayId> guards = pair.alice.guards();
  const PinnedRelays pinned = pair.alice.overlay->layers().pinned();
  const std::set<VerifyKey> outers = outers_of(pair.visit->call->route().tree());
  std::set<Endpoint> contacted;
  pair.world.tap = [&](const Host& from, const Endpoint& to, ByteView) {
    if (&from == &pair.alice.host && to != pair.relays.authority.endpoint()) contacted.insert(to);
  };
  pair.alice.host.loss = 1;
  pair.visit->send_echo();
  pair.world.run_for(5min);
  pair.alice.host.loss = 0;
  pair.world.run_for(20s);

  EXPECT_EQ(contacted.size(), pinned.guards.size());
  EXPECT_EQ(pair.alice.guards(), guards);
  EXPECT_EQ(pair.alice.overlay->layers().pinned().guards, pinned.guards);
  for (const auto& [guard, middles] : pinned.middles) {
    EXPECT_EQ(pair.alice.overlay->layers().pinned().middles.at(guard), middles);
  }
  EXPECT_EQ(outers_of(pair.visit->call->route().tree()), outers);
  EXPECT_TRUE(pair.echo(20s));
}

TEST(Paths, WhileOneGuardWorksTheOtherIsWaitedFor) {
  Pair pair{4, large_network()};
  const std::vector<RelayId> guards = pair.alice.guards();
  pair.relays.relay(guards.front()).kill();
  pair.world.run_for(2min);
  EXPECT_TRUE(pair.echo());
  EXPECT_EQ(pair.alice.guards(), guards);
}

TEST(Paths, ProbesFindADeadOuterWhichIsThenReplaced) {
  Pair pair{5, large_network()};
  const Tree& tree = pair.visit->call->route().tree();
  const auto [relay, index] = busiest_outer(pair);
  relay->kill();
  chat_for(pair, 3s);
  EXPECT_FALSE(tree.branches()[index].usable);
  pair.world.run_for(2min);
  EXPECT_FALSE(outers_of(tree).contains(relay->identity.signing.public_key()));
  EXPECT_EQ(std::ranges::count_if(tree.branches(), &Branch::works), 8);
}

TEST(Paths, ProbesFindALossyOrSlowOuter) {
  for (const bool lossy : {true, false}) {
    Pair pair{6, large_network()};
    const Tree& tree = pair.visit->call->route().tree();
    const auto [relay, index] = busiest_outer(pair);
    relay->host.loss = lossy ? 0.6 : 0;
    relay->host.extra_delay = lossy ? 0ms : 1500ms;
    // Traffic is steered away from a lossy branch first, so suspicion may take 45 s to fall on it.
    chat_for(pair, lossy ? 50s : 30s);
    EXPECT_FALSE(tree.branches()[index].usable) << lossy;
    EXPECT_GE(std::ranges::count_if(tree.branches(), &Branch::works), 7) << lossy;
  }
}

// The peer's link loses whatever it likes, which is all that lying in acknowledgements could achieve.
TEST(Paths, APeerThatWithholdsCannotMakeUsReplaceARelay) {
  Pair pair{7, large_network()};
  const PinnedRelays pinned = pair.bob.overlay->layers().pinned();
  const std::vector<RelayId> guards = pair.bob.guards();
  const Tree& tree = pair.bob.service->door().tree();
  pair.bob.host.bits_per_second = 2e6;
  pair.visit->download(kEndless);
  for (const double loss : {0.5, 1.0, 0.0, 0.8, 1.0}) {
    pair.alice.host.loss = loss;
    pair.world.run_for(30s);
  }
  EXPECT_GT(pair.bob.context->counts.packets_lost, 0U);
  EXPECT_EQ(pair.bob.overlay->layers().pinned(), pinned);
  EXPECT_EQ(pair.bob.guards(), guards);
  EXPECT_EQ(std::ranges::count_if(tree.branches(), &Branch::works), 8);
}

TEST(Paths, StrictCellsNeverShareAKeyAndBalancedOnesDo) {
  for (const Profile& profile : {kStrictProfile, kBalancedProfile}) {
    Pair pair{8, {.profile = profile}};
    const auto hits = [&] {
      std::uint64_t sum = 0;
      for (const SimRelay& relay : pair.relays.relays) sum += relay.node->forwarder()->counts().cache_hits;
      return sum;
    };
    chat_for(pair, 1s);
    EXPECT_EQ(hits() == 0, profile.key_reuse == 0);
  }
}

}  // namespace
}  // namespace spindrift::sim
