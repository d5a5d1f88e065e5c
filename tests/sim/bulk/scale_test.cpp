#include <gtest/gtest.h>

#include <algorithm>

#include "tests/sim/model/cases.hpp"

namespace spindrift::sim {
namespace {

TEST(Scale, TwoHundredSessionsCrossAThousandRelaysWithLossAndChurn) {
  constexpr std::uint64_t kSize = 200'000;
  World world{1, {.loss = 0.002}};
  RelayNetwork relays{world, {.relays = 1000, .relay_bits_per_second = 10e6, .share_one_table = true}};
  std::deque<SimService> services;
  std::deque<SimClient> clients;
  for (int i = 0; i < 20; ++i) services.emplace_back(relays, "s" + std::to_string(i) + ".anon");
  for (int i = 0; i < 50; ++i) clients.emplace_back(relays);
  world.run_for(20s);
  ASSERT_TRUE(std::ranges::all_of(services, &SimService::published));

  std::vector<const Visit::Download*> downloads;
  for (std::size_t i = 0; i < 200; ++i) {
    downloads.push_back(&clients[i % clients.size()].visit(services[i / 10].name).download(kSize));
    if (i % 4 == 0) relays.relays[world.random().below(relays.relays.size())].kill();
    world.run_for(50ms);
  }
  world.run_for(30s);
  for (const Visit::Download* download : downloads) {
    EXPECT_EQ(download->received, kSize);
    EXPECT_TRUE(download->intact);
  }
  const auto carried = [](const SimRelay& relay) { return relay.host.bytes_sent > 0; };
  EXPECT_GT(std::ranges::count_if(relays.relays, carried), 700);
}

TEST(Scale, ASessionOutlivesTwoOnionKeyRotations) {
  Pair pair{1};
  const Descriptor::Ptr before = pair.relays.relays.front().node->forwarder()->descriptor();
  for (Duration passed{}; passed < 130min; passed += 50s) {
    pair.world.run_for(50s);
    ASSERT_LT(pair.echo().value_or(1h), 1s) << seconds_of(passed);
    ASSERT_EQ(pair.relays.authority.node->drops()[Drop::kBadMac], 0U) << "someone has used a retired key";
  }
  EXPECT_FALSE(pair.relays.relays.front().node->forwarder()->descriptor()->onion.continues(before->onion));
  EXPECT_EQ(pair.bob.service->visitors().begin()->first, 1U);
  // Whatever was given up for lost turned out only to be late.
  for (const Context* context : {pair.alice.context.get(), pair.bob.context.get()})
    EXPECT_EQ(context->counts.packets_lost, context->counts.needless_resends);
}

TEST(Scale, AnIdleConnectionStaysOpenCheaply) {
  for (const double loss : {0.0, 0.01}) {
    Figures figures = idle_case(1, loss);
    EXPECT_LT(figures["greeting_ms"], 2000);
    EXPECT_LT(figures["wakes_s"], 5);
    if (loss > 0) continue;
    EXPECT_LT(figures["client_bytes_s"], 500);
    EXPECT_LT(figures["service_bytes_s"], 500);
  }
}

TEST(Scale, TrafficFlowsWithinTenSecondsOfEightHoursSleepOnTheSameGuards) {
  Pair pair{1, {.relays = {.relays = 8}}};
  const std::vector<RelayId> guards = pair.alice.guards();
  pair.alice.host.asleep = true;
  pair.world.run_for(8h);
  pair.alice.host.asleep = false;
  pair.alice.host.wake();
  pair.visit = &pair.alice.visit(pair.bob.name);
  EXPECT_TRUE(pair.echo(10s));
  EXPECT_EQ(pair.alice.guards(), guards);
}

}  // namespace
}  // namespace spindrift::sim
