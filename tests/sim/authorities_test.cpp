#include <gtest/gtest.h>

#include <algorithm>

#include "tests/sim/model/cases.hpp"

namespace spindrift::sim {
namespace {

const Pair::Options kThree{.relays = {.relays = 6, .authorities = 3}};

// An authority on this store denies every name, and votes for every claim.
class ForgetfulStore final : public Store {
 public:
  void read(std::vector<Bytes> keys, std::function<void(Entries)> done) override {
    std::vector<Entry> entries;
    for (Bytes& key : keys) entries.push_back({std::move(key)});
    done(entries);
  }
  void scan(Bytes, Bytes, std::size_t, std::function<void(Entries)> done) override {
    done(std::vector<Entry>{});
  }
  void commit(WallTime, Transaction, std::function<void(Outcome)> done) override { done(Outcome::kDone); }
};

bool reaches(Pair& pair, SimClient& client, const std::string& name, Duration limit = 5s) {
  pair.visit = &client.visit(name);
  return pair.echo(limit).has_value();
}

std::optional<Resolver::Outcome> outcome_of(Pair& pair, SimClient& client, const std::string& name,
                                            Duration limit = 5s) {
  const Visit& visit = client.visit(name);
  pair.world.run_until([&] { return visit.outcome.has_value(); }, limit);
  return visit.outcome;
}

// All that users and volunteers do, each within its usual time.
void expect_business_as_usual(Pair& pair) {
  SimRelay& volunteer = pair.relays.relays.emplace_back(pair.world, 0, nullptr);
  volunteer.start(pair.relays.network);
  EXPECT_TRUE(pair.world.run_until([&] { return volunteer.node->listed(); }, 15s));
  EXPECT_EQ(volunteer.node->problem(), "");
  EXPECT_LT(std::chrono::abs(volunteer.node->clock().at(pair.world.now()) - true_time(pair.world.now())), 1s);

  SimService shop{pair.relays, "shop.anon"};
  SimClient carol{pair.relays};
  EXPECT_TRUE(pair.world.run_until([&] { return carol.connected(); }, 5s));
  EXPECT_TRUE(pair.world.run_until([&] { return shop.published(); }, 12s));
  EXPECT_EQ(carol.overlay->layers().relays().usable(), pair.relays.relays.size());
  EXPECT_TRUE(reaches(pair, carol, pair.bob.name, 3s));
  EXPECT_TRUE(reaches(pair, carol, shop.name, 3s));
  EXPECT_EQ(outcome_of(pair, carol, "nobody.anon"), Resolver::Outcome::kNotFound);
}

Descriptor::Ptr invented_relay(World& world, std::uint32_t number) {
  const WallTime now = true_time(world.now());
  return Descriptor::sign(Identity{IdentitySeed::generate(world.random())},
                          {{IpAddress::v4(0x60000000 + number), 1}},
                          OnionKeys{now, world.random()}.schedule(), now);
}

Document update_to(const Network& next, Pair& pair, std::span<SimRelay* const> signers) {
  Document update = NetworkUpdate{true_time(pair.world.now()), next}.to_document();
  for (const SimRelay* signer : signers) update.sign(signer->identity.signing);
  return update;
}

TEST(Authorities, AnyOneOfThreeMayBeDead) {
  for (std::size_t dead = 0; dead < 3; ++dead) {
    SCOPED_TRACE(dead);
    Pair pair{1, kThree};
    pair.relays.authorities[dead].kill();
    expect_business_as_usual(pair);
  }
}

TEST(Authorities, AnyOneOfThreeMayDenyNamesAndInventRelays) {
  for (std::size_t index = 0; index < 3; ++index) {
    SCOPED_TRACE(index);
    ForgetfulStore nothing;
    Pair pair{2, kThree};
    SimRelay& liar = pair.relays.authorities[index];
    liar.store = &nothing;
    liar.start(pair.relays.network);
    pair.world.run_for(30s);
    for (std::uint32_t i = 0; i < 20; ++i)
      liar.node->directory()->registry().add(true_time(pair.world.now()), {invented_relay(pair.world, i)},
                                             true);
    expect_business_as_usual(pair);
  }
}

TEST(Authorities, OneOfThreeMayGiveAnyTime) {
  for (const Duration error : {Duration{20s}, Duration{16h}, Duration{-16h}}) {
    SCOPED_TRACE(seconds_of(error));
    Pair pair{3, kThree};
    pair.relays.authority.clock_error = error;
    pair.relays.authority.start(pair.relays.network);
    pair.world.run_for(30s);
    expect_business_as_usual(pair);
  }
}

// Two machines vote under one key, each to another honest authority, about a relay that only one of those can
// reach. Counting the votes as they came would give two lists a majority each.
TEST(Authorities, OneThatVotesBothWaysCannotSplitTheList) {
  World world{4, {}};
  RelayNetwork relays{world, {.relays = 3, .authorities = 3}};
  SimRelay& twin = relays.add_authority();
  SimRelay& first = relays.authorities[0];
  SimRelay& second = relays.authorities[1];
  SimRelay& liar = relays.authorities[2];
  twin.authority_seed = liar.seed;
  relays.network.authorities.push_back(
      {twin.identity.public_part(), {twin.endpoint()}, liar.identity.signing.public_key()});
  SimRelay& disputed = relays.relays.emplace_back(world, 0, nullptr);
  const auto between = [](const Host& from, const Host& to, const SimRelay& a, const SimRelay& b) {
    return (&from == &a.host && &to == &b.host) || (&from == &b.host && &to == &a.host);
  };
  world.cut = [&](const Host& from, const Host& to) {
    return between(from, to, liar, second) || between(from, to, twin, first) ||
           between(from, to, disputed, second) || between(from, to, disputed, twin);
  };
  for (SimRelay& each : relays.authorities) each.start(relays.network);
  for (SimRelay& each : relays.relays) each.start(relays.network);
  world.run_for(30s);
  ASSERT_NE(liar.node->directory()->registry().vote(), twin.node->directory()->registry().vote());

  SimRelay& volunteer = relays.relays.emplace_back(world, 0, nullptr);
  volunteer.start(relays.network);
  const auto agree = [&] {
    return std::ranges::equal(first.node->relays().all(), second.node->relays().all(), {}, &Relay::listing,
                              &Relay::listing);
  };
  for (int period = 0; period < 6; ++period) {
    world.run_for(relays.network.list_period);
    EXPECT_TRUE(world.run_until(agree, 1s));
  }
  EXPECT_TRUE(volunteer.node->listed());
  EXPECT_FALSE(disputed.node->listed());
}

TEST(Authorities, RacingClaimsGiveANameOneOwner) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    ForgetfulStore nothing;
    World world{seed, {}};
    RelayNetwork relays{world, {.relays = 4, .authorities = 3}};
    if (seed == 2) relays.authority.kill();
    if (seed > 2) {
      relays.authority.store = &nothing;
      relays.authority.start(relays.network);
    }
    std::deque<SimService> rivals;
    for (int i = 0; i < 3; ++i) rivals.emplace_back(relays, "prize.anon");
    world.run_for(2min);
    const auto has_lease = [](const SimService& rival) {
      return rival.service->publisher().ipv4().has_value();
    };
    const auto was_told = [](const SimService& rival) {
      return rival.service->publisher().refusal() == Status::kTaken;
    };
    EXPECT_EQ(std::ranges::count_if(rivals, has_lease), 1);
    EXPECT_EQ(std::ranges::count_if(rivals, was_told), 2);
  }
}

TEST(Authorities, ALiarsTwoVotesGetNoTwoLeasesSigned) {
  World world{5, {}};
  RelayNetwork relays{world, {.relays = 1, .authorities = 3}};
  const SigningKey& liar = relays.authorities[2].identity.signing;
  const auto signatures_for = [&](std::initializer_list<std::size_t> honest, const std::string& name) {
    std::size_t signatures = 0;
    for (const std::size_t index : honest) {
      const Identity rival{IdentitySeed::generate(world.random())};
      const Lease terms{Claim::sign(rival, name),
                        0x0ad00001U + static_cast<std::uint32_t>(world.random().below(1000) << 8U),
                        true_time(world.now()) + 24h};
      SimRelay& authority = relays.authorities[index];
      const Document votes =
          terms.to_document(DocumentKind::kLeaseVote).sign(liar).sign(authority.identity.signing);
      authority.node->directory()->leases().claim(
          terms, votes, Puzzle{terms.puzzle(relays.network), 8}.solve(),
          [&](const Reply& reply) { signatures += reply.items.empty() ? 0 : 1; });
      authority.host.wake();
    }
    world.run_for(5s);
    return signatures;
  };
  EXPECT_EQ(signatures_for({0}, "alone.anon"), 1U);
  EXPECT_EQ(signatures_for({1}, "alone.anon"), 0U);
  EXPECT_LE(signatures_for({0, 1}, "both.anon"), 1U);
}

TEST(Authorities, OpenSessionsOutliveThemAll) {
  Pair pair{6, kThree};
  for (SimRelay& authority : pair.relays.authorities) authority.kill();
  for (int minute = 0; minute < 12; ++minute) {
    pair.world.run_for(1min);
    ASSERT_TRUE(pair.echo(2s)) << minute;
  }
  EXPECT_EQ(pair.alice.overlay->progress(pair.world.now()), Overlay::Progress::kDirectoryLost);
}

TEST(Authorities, AServiceRestocksThemAsSoonAsItHearsThatTheyRestarted) {
  Pair pair{12, kThree};
  for (SimRelay& authority : pair.relays.authorities) authority.start(pair.relays.network);
  const auto has_heard = [&](const SimRelay& authority) {
    return pair.bob.overlay->view()
        .descriptor_of(authority.as_authority())
        ->onion.continues(authority.node->forwarder()->descriptor()->onion);
  };
  pair.world.run_for(1ms);
  ASSERT_TRUE(
      pair.world.run_until([&] { return std::ranges::all_of(pair.relays.authorities, has_heard); }, 1min));
  SimClient carol{pair.relays};
  ASSERT_TRUE(pair.world.run_until([&] { return carol.connected(); }, 5s));
  EXPECT_TRUE(reaches(pair, carol, pair.bob.name));
}

TEST(Authorities, APinnedNameFailsClosedWhenTheyAllGiveItAway) {
  Pair pair{7, {.relays = {.relays = 4}}};
  pair.bob.host.run(nullptr);
  pair.relays.authority.store = &pair.relays.stores.emplace_back(":memory:");
  pair.relays.authority.start(pair.relays.network);
  pair.world.run_for(Resolver::kFreshFor);
  const SimService impostor{pair.relays, pair.bob.name};
  ASSERT_TRUE(pair.world.run_until([&] { return impostor.published(); }, 30s));
  EXPECT_EQ(outcome_of(pair, pair.alice, impostor.name), Resolver::Outcome::kFailed);
  EXPECT_EQ(pair.alice.resolver.mismatched_name(), impostor.name);
  EXPECT_TRUE(pair.alice.resolver.forget_pin(impostor.name));
  EXPECT_EQ(outcome_of(pair, pair.alice, impostor.name), Resolver::Outcome::kFound);
}

TEST(Authorities, AreAddedAndRetiredByUpdatesAndNamesSurvive) {
  Pair pair{8, {.relays = {.relays = 6}}};
  SimService sleeper{pair.relays, "sleeper.anon"};
  ASSERT_TRUE(pair.world.run_until([&] { return sleeper.published(); }, 20s));
  sleeper.host.run(nullptr);

  SimRelay& founder = pair.relays.authority;
  const std::array added{&pair.relays.add_authority(), &pair.relays.add_authority()};
  Network next = pair.relays.network;
  for (SimRelay* authority : added) {
    authority->start(pair.relays.network);
    next.authorities.push_back(authority->as_authority());
  }
  next.serial = 1;
  EXPECT_EQ(founder.node->apply_update(update_to(next, pair, added).encode()), Status::kBadSignature);
  EXPECT_EQ(founder.node->apply_update(update_to(next, pair, std::array{&founder}).encode()), Status::kOk);
  founder.host.wake();
  pair.world.run_for(1ms);
  const auto caught_up = [](const SimRelay* each) { return each->node->directory()->caught_up() == true; };
  EXPECT_FALSE(caught_up(added[0]));
  ASSERT_TRUE(pair.world.run_until([&] { return std::ranges::all_of(added, caught_up); }, 30s));

  next.serial = 2;
  next.authorities.erase(next.authorities.begin());
  EXPECT_EQ(founder.node->apply_update(update_to(next, pair, added).encode()), Status::kOk);
  founder.host.wake();
  pair.world.run_for(7min);
  EXPECT_EQ(pair.alice.overlay->network().serial, 2U);
  founder.kill();

  // As a newcomer has it, with no memory of the founder's signature.
  pair.relays.network = next;
  pair.world.run_for(6min);
  expect_business_as_usual(pair);
  SimClient dave{pair.relays};
  pair.world.run_for(5s);
  EXPECT_EQ(outcome_of(pair, dave, sleeper.name), Resolver::Outcome::kFound);
}

TEST(Authorities, FrontEndsShareAStoreAndEitherMayDie) {
  for (std::size_t dead = 0; dead < 2; ++dead) {
    SCOPED_TRACE(dead);
    Pair pair{9, {.relays = {.relays = 4}}};
    SimRelay& main = pair.relays.authority;
    SimRelay& extra = pair.relays.add_authority();
    extra.store = main.store;
    extra.authority_seed = main.seed;
    extra.start(pair.relays.network);
    Network& next = pair.relays.network;
    next.authorities.push_back(
        {extra.identity.public_part(), {extra.endpoint()}, main.identity.signing.public_key()});
    next.serial = 1;
    ASSERT_EQ(main.node->apply_update(update_to(next, pair, std::array{&main}).encode()), Status::kOk);
    main.host.wake();
    pair.world.run_for(20s);
    pair.relays.authorities[dead].kill();
    pair.world.run_for(90s);
    expect_business_as_usual(pair);
  }
}

TEST(Authorities, MeasureWhatARelayCarriesAndNotWhatItClaims) {
  World world{10, {.loss = 0.005}};
  RelayNetwork relays{world, {.relays = 4, .weight_cap_kbit = 16'384}};
  relays.relays[0].host.bits_per_second = 2.5e6;
  relays.relays[1].host.bits_per_second = 7e6;
  world.run_for(3min);
  const auto weight = [&](std::size_t index) {
    const ListedRelay* listing = relays.relays[index].node->listing();
    return listing->has(ListedRelay::kMeasured) ? listing->weight : 0;
  };
  EXPECT_NEAR(weight(0), 2500, 1000);
  EXPECT_NEAR(weight(1), 7000, 2000);
  EXPECT_EQ(weight(2), 16'384U);
}

TEST(Authorities, ListFamiliesAndLeaversAndDropWhomTheyCannotReach) {
  World world{11, {}};
  RelayNetwork relays{world, {.relays = 4}};
  for (const std::size_t index : {0, 1}) {
    relays.relays[index].family = index == 0 ? "Ours" : "ours";
    relays.relays[index].start(relays.network);
  }
  relays.relays[2].node->set_duty(RelayNode::Duty::kLeaving);
  SimRelay& walled = relays.relays[3];
  walled.node->reconfigure(world.now(), {{{{IpAddress::v4(0x60000001), kDefaultPort}}}});
  world.run_for(6min);
  const RelayTable& table = relays.authority.node->relays();
  EXPECT_EQ(kinship(*table.find(relays.relays[0].id()), *table.find(relays.relays[1].id())),
            Kinship::kRelated);
  EXPECT_TRUE(relays.relays[2].node->listed());
  EXPECT_EQ(table.draw(world.random(), [](const Relay& relay) { return relay.listing.family == 0; }),
            nullptr);
  EXPECT_FALSE(walled.node->listed());
  EXPECT_EQ(walled.node->problem(), describe(Status::kUnreachable));
}

}  // namespace
}  // namespace spindrift::sim
