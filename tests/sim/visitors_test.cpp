#include <gtest/gtest.h>

#include <algorithm>

#include "tests/sim/model/cases.hpp"

namespace spindrift::sim {
namespace {

const Pair::Options kSmall{.relays = {.relays = 6}};

TEST(Visitors, APrivateServiceAdmitsOnlyItsClientsAndDropsOneThatIsRevoked) {
  Pair pair{1, kSmall};
  SimClient friend_of_bob{pair.relays};
  SimClient stranger{pair.relays};
  pair.bob.clients = {client_key_for(friend_of_bob.client_seed, pair.bob.name).public_key};
  pair.bob.restart();
  ASSERT_TRUE(pair.world.run_until([&] { return pair.bob.published(); }, 20s));

  pair.visit = &stranger.visit(pair.bob.name);
  EXPECT_FALSE(pair.echo(5s));
  EXPECT_GT(pair.bob.context->drops[Drop::kBadHandshake], 0U);
  EXPECT_TRUE(pair.bob.service->visitors().empty());
  pair.visit = &friend_of_bob.visit(pair.bob.name);
  EXPECT_TRUE(pair.echo(5s));

  pair.bob.service->set_clients(pair.world.now(), {});
  EXPECT_FALSE(pair.echo(5s));
  pair.visit = &friend_of_bob.visit(pair.bob.name);
  EXPECT_FALSE(pair.echo(5s));
}

TEST(Visitors, OneWithAnOpenConduitIsNotEvictedAsIdle) {
  Pair pair{5, kSmall};
  SimClient carol{pair.relays};
  SimClient dave{pair.relays};
  pair.bob.most_visitors = 1;
  pair.bob.restart();
  ASSERT_TRUE(pair.world.run_until([&] { return pair.bob.published(); }, 20s));
  pair.visit = &carol.visit(pair.bob.name);
  ASSERT_TRUE(pair.echo());
  std::unique_ptr<Conduit> conduit;
  pair.visit->call->conduits().ask(
      pair.world.now(), {.port = 22},
      [&](const ErrandAnswer&, std::unique_ptr<Conduit> opened) { conduit = std::move(opened); });
  carol.host.wake();
  pair.world.run_for(20s);
  ASSERT_TRUE(conduit);

  pair.visit = &dave.visit(pair.bob.name);
  EXPECT_FALSE(pair.echo(5s));
  EXPECT_GT(pair.bob.context->drops[Drop::kOverLimit], 0U);
  EXPECT_FALSE(conduit->is_cut());

  conduit.reset();
  carol.host.wake();
  pair.visit = &dave.visit(pair.bob.name);
  EXPECT_TRUE(pair.echo(15s));
}

TEST(Visitors, TailsAreFreeUntilTheyAreDrainedAndThenCanBeBought) {
  Pair pair{2, kSmall};
  SimClient carol{pair.relays};
  const auto tree = pair.alice.overlay->new_tree();
  std::vector<Reply> replies;
  std::vector<std::unique_ptr<DirectorySession>> sessions;
  const auto keep_asking_for = [&](Duration time, const std::function<bool()>& done) {
    for (const Instant end = pair.world.now() + time; pair.world.now() < end && !done();
         pair.world.run_for(10ms)) {
      std::erase_if(sessions, [](const auto& session) { return session->idle(); });
      sessions.push_back(pair.alice.overlay->open_directory(tree, pair.relays.network.authorities[0]));
      sessions.back()->ask(pair.world.now(), LookUpRequest{pair.bob.name},
                           [&](Instant, const Reply& reply) { replies.push_back(reply); });
      for (const auto& session : sessions) session->poll(pair.world.now());
    }
  };
  keep_asking_for(3s, [] { return false; });
  EXPECT_EQ(replies.front().price, 0);
  EXPECT_EQ(replies.front().items.size(), kTailsPerLookUp);
  const auto got_tails = [](const Reply& reply) { return !reply.items.empty(); };
  EXPECT_LT(std::count_if(replies.end() - 100, replies.end(), got_tails), 30);

  Visit& visit = carol.visit(pair.bob.name);
  visit.send_echo();
  keep_asking_for(3s, [&] { return !visit.echoes.empty(); });
  EXPECT_FALSE(visit.echoes.empty());
}

TEST(Visitors, ARushPutsAPriceOnHandshakesWhichOnlyThoseWhoPayGetPast) {
  Pair pair{3, kSmall};
  auto& door = const_cast<TreeRoute&>(pair.bob.service->door());
  TreeRoute route{pair.alice.overlay->new_tree(), kBalancedProfile};
  route.poll(pair.world.now());
  const Claim& claim = pair.bob.service->publisher().claim();
  const auto knock = [&](unsigned bits) {
    const Tail tail = door.issue_tail(pair.world.now(), Lifetime::kBrief).value();
    std::uint64_t id = Puzzle{Opening::puzzle(tail.payload_key), bits, pair.world.random().u64()}.solve();
    while (bits == 0 && Puzzle::worth(Opening::puzzle(tail.payload_key), id) > 0) ++id;
    Session{*pair.alice.context, route, claim.identity.noise, nullptr}.introduce(pair.world.now(), tail,
                                                                                 SessionId{id});
  };
  const auto last_visitor = [&] { return pair.bob.service->visitors().rbegin()->first; };
  EXPECT_EQ(door.price(), 0);
  for (int i = 0; i < 260; ++i) knock(0);
  pair.world.run_for(500ms);
  ASSERT_GE(door.price(), 8);

  const VisitorId before = last_visitor();
  knock(0);
  knock(door.price());
  pair.world.run_for(500ms);
  EXPECT_EQ(last_visitor(), before + 1);
  EXPECT_EQ(pair.bob.context->drops[Drop::kRateLimited], 1U);
  pair.world.run_for(5s);
  EXPECT_EQ(door.price(), 0);
}

TEST(Visitors, AClientThatIsARelayUsesNoAttachmentAndOutlivesItsGuard) {
  Pair pair{4};
  pair.alice.start_relay();
  const Uplink& uplink = pair.alice.overlay->layers().uplink();
  ASSERT_TRUE(pair.world.run_until([&] { return uplink.sends_as_relay() && uplink.links().empty(); }, 20s));
  // Until then, bob may fall back on tails that she issued while attached.
  pair.world.run_for(3min);
  pair.world.tap = [&](const Host& from, const Endpoint& to, ByteView) {
    const bool from_relay = &from != &pair.relays.authority.host;
    if (from_relay && to.address == pair.alice.host.address()) EXPECT_EQ(to.port, kDefaultPort);
  };
  const Visit::Download& download = pair.visit->download(2'000'000);
  pair.world.run_until([&] { return download.received > 500'000; }, 10s);
  pair.relays.relay(pair.alice.guards().front()).kill();
  EXPECT_TRUE(pair.world.run_until([&] { return download.received == 2'000'000; }, 20s));
  EXPECT_TRUE(download.intact);
  EXPECT_TRUE(uplink.links().empty());
  pair.world.tap = nullptr;

  pair.alice.relay->set_duty(RelayNode::Duty::kWithdrawn);
  pair.world.run_for(5s);
  EXPECT_TRUE(pair.echo());
  EXPECT_FALSE(uplink.links().empty());
}

}  // namespace
}  // namespace spindrift::sim
