#include "core/path/lookout.hpp"

#include <gtest/gtest.h>

#include "tests/sim/model/peers.hpp"

namespace spindrift::sim {
namespace {

struct IdleClient final : SimPeer {
  IdleClient(RelayNetwork& relays, bool looks) : SimPeer{relays, kBalancedProfile} {
    if (looks) lookout.emplace(overlay->new_tree(), 1);
  }
  Instant poll(Instant now) override {
    const Instant next = overlay->poll(now);
    return std::min({next, lookout ? lookout->poll(now) : kNever, poll_links(now)});
  }
  [[nodiscard]] bool verified() const { return lookout->verified(world.now()); }
  [[nodiscard]] std::vector<VerifyKey> outers() const {
    std::vector<VerifyKey> keys;
    for (const Branch& branch : lookout->tree().branches()) keys.push_back(branch.outer);
    return keys;
  }

  std::optional<Lookout> lookout;
};

TEST(Lookout, MeasuresEachBranchForLittleMoreThanTheKeepalivesThatItReplaces) {
  World world{1, {.least_delay = 20ms, .most_delay = 20ms}};
  RelayNetwork relays{world, {}};
  const IdleClient client{relays, true};
  const IdleClient blind{relays, false};
  EXPECT_FALSE(client.verified());
  world.run_for(10s);
  for (BranchIndex i = 0; i < Tree::kOuters; ++i) {
    EXPECT_NEAR(client.lookout->record(i).gauge.round_trip_seconds().value_or(0), 0.13, 0.015);
    EXPECT_EQ(client.lookout->record(i).gauge.loss(), 0);
  }
  const auto excess = [&] {
    return static_cast<double>(client.host.bytes_sent) - static_cast<double>(blind.host.bytes_sent);
  };
  const double before = excess();
  EXPECT_FALSE(world.run_until([&] { return !client.verified(); }, 10min));
  // The probes alone are 160 bytes a second.
  EXPECT_LT((excess() - before) / 600, 120);
}

TEST(Lookout, NoticesSilenceBeyondTheGuardsAndReplacesNoOuter) {
  World world{2, {}};
  RelayNetwork relays{world, {.relays = 100, .share_one_table = true}};
  const IdleClient client{relays, true};
  world.run_for(10s);
  const std::vector<VerifyKey> outers = client.outers();
  const std::span<const Branch> branches = client.lookout->tree().branches();
  const auto connect = [&](std::size_t count, bool connected) {
    for (const Branch& branch : branches.first(count))
      relays.relay(branch.relays.back().id()).host.connected = connected;
  };
  connect(4, false);
  EXPECT_FALSE(world.run_until([&] { return !client.verified(); }, 3min));
  EXPECT_GT(client.lookout->record(0).gauge.loss(), 0.5);
  connect(8, false);
  EXPECT_TRUE(world.run_until([&] { return !client.verified(); }, 20s));
  EXPECT_FALSE(world.run_until([&] { return client.verified(); }, 3min));
  EXPECT_TRUE(client.lookout->in_vain(world.now()));
  connect(8, true);
  EXPECT_TRUE(world.run_until([&] { return client.verified(); }, 12s));
  EXPECT_EQ(client.outers(), outers);
}

}  // namespace
}  // namespace spindrift::sim
