// The relay list: what one authority votes, what the votes make, and how clients follow it.
#include "relay/directory/bulletin.hpp"
#include "relay/directory/relay_registry.hpp"
#include "relay/directory/tally.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

// Relays are numbered from 10, clear of the authorities.
class RegistryTest : public testing::Test {
 protected:
  Status verdict(int relay, const Endpoint& address, Duration age = 0s) {
    return registry->check(now, *descriptor_at(identity_from(relay), {address}, now - age));
  }
  Descriptor::Ptr enrol(int relay, const Endpoint& address, RelayRegistry::Record declared = {}) {
    now += 1ms;
    declared.descriptor = descriptor_at(identity_from(relay), {address}, now);
    EXPECT_EQ(registry->check(now, *declared.descriptor), Status::kOk);
    registry->add(now, declared, true);
    return declared.descriptor;
  }
  void enrol_all(int from, int to, std::optional<std::uint32_t> measured = std::nullopt) {
    for (int relay = from; relay < to; ++relay) {
      enrol(relay, host(relay));
      if (measured) registry->on_measured(key_of(relay), *measured, now + 24h);
    }
  }
  // Every listed relay but `silent` goes on registering.
  void pass(Duration time, const VerifyKey& silent = {}) {
    const std::vector<ListedRelay> relays = registry->vote();
    for (const WallTime end = now + time; now < end;) {
      now = std::min(end, now + RelayRegistry::kUnlistAfter);
      for (const ListedRelay& relay : relays) {
        if (relay.identity != silent)
          registry->add(now, RelayRegistry::Record{*registry->find(relay.identity)}, false);
      }
      registry->sweep(now);
    }
  }
  std::optional<ListedRelay> listing(int relay) {
    const std::vector<ListedRelay> relays = registry->vote();
    const auto found = std::ranges::find(relays, key_of(relay), &ListedRelay::identity);
    return found != relays.end() ? std::optional{*found} : std::nullopt;
  }
  std::uint32_t weight(int relay) { return listing(relay).value().weight; }
  bool is_guard(int relay) { return listing(relay).value().has(ListedRelay::kGuard); }

  Network network = network_of(3);
  std::optional<RelayRegistry> registry{std::in_place, network};
  WallTime now = kNoon;
};

TEST_F(RegistryTest, VotesForWhatRelaysDeclareAndGivesAuthoritiesNoWeight) {
  enrol(0, host(200));
  enrol(10, host(10), {.capacity_kbit = 4096, .family = 7, .leaving = true});
  EXPECT_EQ(listing(0), (ListedRelay{key_of(0), 0, 0, 0, host(200)}));
  EXPECT_EQ(listing(10),
            (ListedRelay{key_of(10), 4096, ListedRelay::kGuard | ListedRelay::kLeaving, 7, host(10)}));
}

TEST_F(RegistryTest, RefusesOlderFutureAndLapsedDescriptors) {
  EXPECT_EQ(registry->check(now, *enrol(10, host(10))), Status::kOk);
  EXPECT_EQ(verdict(10, host(9), 1ms), Status::kStale);
  EXPECT_EQ(verdict(10, host(9)), Status::kStale);
  EXPECT_EQ(verdict(10, host(9), -1ms), Status::kOk);
  EXPECT_EQ(verdict(11, host(9), -60s), Status::kOk);
  EXPECT_EQ(verdict(11, host(9), -61s), Status::kStale);
  EXPECT_EQ(verdict(11, host(9), 74min), Status::kOk);
  EXPECT_EQ(verdict(11, host(9), 76min), Status::kStale);
}

TEST_F(RegistryTest, KeepsTheDescriptorsWithinTheirTotalSize) {
  const std::size_t plain = enrol(10, host(10))->encoded.size();
  registry.emplace(network, 3 * plain);
  const auto as_exit = [&](int relay) {
    const OnionSchedule onion = registry->find(key_of(relay))->descriptor->onion;
    return Descriptor::sign(identity_from(relay), {host(relay)}, onion, now + 1ms, ExitPolicy{.name = "a"});
  };
  enrol_all(10, 13);
  EXPECT_EQ(verdict(13, host(13)), Status::kFull);
  EXPECT_EQ(registry->check(now, *as_exit(10)), Status::kFull);
  enrol(10, host(10));
  pass(RelayRegistry::kUnlistAfter + 1ms, key_of(12));
  EXPECT_EQ(registry->check(now, *as_exit(10)), Status::kOk);
  registry->add(now, {as_exit(10)}, true);
  EXPECT_EQ(verdict(13, host(13)), Status::kFull);
}

TEST_F(RegistryTest, UnlistsASilentRelay) {
  enrol_all(10, 12);
  pass(RelayRegistry::kUnlistAfter, key_of(11));
  EXPECT_TRUE(listing(11));
  pass(1ms, key_of(11));
  EXPECT_FALSE(listing(11));
  EXPECT_TRUE(listing(10));
  EXPECT_EQ(registry->find(key_of(11)), nullptr) << "it had no uptime worth keeping";
}

TEST_F(RegistryTest, TestsANewRelayANewAddressAndAnOldOneNowAndThen) {
  const Descriptor::Ptr relay = enrol(10, host(10));
  EXPECT_FALSE(registry->needs_test(now, *relay));
  EXPECT_TRUE(registry->needs_test(now, *descriptor_at(identity_from(10), {host(11)})));
  EXPECT_TRUE(registry->needs_test(now, *descriptor_at(identity_from(11), {host(10)})));
  pass(RelayRegistry::kRetestAfter + 1ms);
  EXPECT_TRUE(registry->needs_test(now, *relay));
}

TEST_F(RegistryTest, KnowsOneRelayAtEachPortAndBothAfterASwap) {
  enrol_all(10, 12);
  enrol(10, host(11));
  EXPECT_FALSE(listing(11));
  enrol(11, host(10));
  EXPECT_EQ(listing(10).value().address, host(11));
  EXPECT_EQ(listing(11).value().address, host(10));
}

TEST_F(RegistryTest, LimitsTheRelaysAtOneAddress) {
  for (int relay = 10; relay < 14; ++relay) enrol(relay, host(1, relay));
  EXPECT_EQ(verdict(14, host(1, 14)), Status::kCrowdedAddress);
  EXPECT_EQ(verdict(14, host(2, 14)), Status::kOk);
  enrol(10, host(1, 99));
  enrol(14, host(1, 11));
  EXPECT_EQ(registry->vote().size(), 4U);
  pass(6min, key_of(12));
  EXPECT_EQ(verdict(15, host(1, 15)), Status::kOk);
}

TEST_F(RegistryTest, GivesAnAuthorityOnlyTheAddressesThatTheNetworkNames) {
  enrol(10, host(200));
  enrol(0, host(200));
  EXPECT_FALSE(listing(10));
  EXPECT_EQ(verdict(11, host(200)), Status::kCrowdedAddress);

  // An authority's address is not tested, so a lying one could name anybody's.
  enrol(11, host(11));
  EXPECT_EQ(verdict(1, host(11)), Status::kCrowdedAddress);
  EXPECT_EQ(verdict(1, host(200)), Status::kCrowdedAddress);
  enrol(1, host(12));
  EXPECT_EQ(verdict(12, host(12)), Status::kOk);
}

TEST_F(RegistryTest, WeighsByTheLeastOfMeasurementDeclarationMedianAndCap) {
  enrol_all(10, 11);
  EXPECT_EQ(weight(10), 98'304U) << "the network's cap, to two leading bits";
  enrol_all(10, 12, 1024);
  enrol_all(12, 17, 4096);
  enrol_all(17, 18, 90'000);
  enrol_all(18, 19);
  enrol(12, host(12), {.capacity_kbit = 2048});
  enrol(13, host(13), {.capacity_kbit = 50'000});
  EXPECT_EQ(weight(10), 1024U);
  EXPECT_EQ(weight(12), 2048U);
  EXPECT_EQ(weight(13), 4096U);
  EXPECT_EQ(weight(17), 4 * 4096U);
  EXPECT_EQ(weight(18), 4096U) << "the lower quartile";
  EXPECT_TRUE(listing(17)->has(ListedRelay::kMeasured) && !listing(18)->has(ListedRelay::kMeasured));
  network.weight_cap_kbit = 8192;
  EXPECT_EQ(weight(17), 8192U);
}

TEST_F(RegistryTest, GivesAFloodOfNewcomersNeitherWeightNorTheGuardFlag) {
  enrol_all(10, 18, 4096);
  pass(3h);
  enrol_all(20, 120);
  pass(1h);
  EXPECT_TRUE(is_guard(10));
  EXPECT_FALSE(is_guard(20));
  EXPECT_LE(weight(20), weight(10));
}

TEST_F(RegistryTest, MeasuresInTurnAndLetsOneBadResultCostHalf) {
  enrol(0, host(200));
  enrol(12, host(12), {.leaving = true});
  enrol_all(10, 12);
  EXPECT_EQ(registry->next_to_measure(now), nullptr);
  pass(2min);
  for (const int relay : {10, 11}) {
    EXPECT_EQ(registry->next_to_measure(now), registry->find(key_of(relay)));
    registry->on_measured(key_of(relay), 4096, now + 1h);
  }
  EXPECT_EQ(registry->next_to_measure(now), nullptr);
  registry->on_measured(key_of(10), 0, now + 1h);
  EXPECT_EQ(weight(10), 2048U);
}

TEST_F(RegistryTest, MakesGuardsOfAllFoundersAndOfLatecomersOnceHalfAsOld) {
  enrol_all(10, 18);
  pass(15min);
  enrol_all(18, 19);
  EXPECT_TRUE(is_guard(10) && is_guard(18));
  pass(105min);
  enrol_all(19, 20);
  pass(99min);
  EXPECT_FALSE(is_guard(19));
  pass(2min);
  EXPECT_TRUE(is_guard(19));
}

TEST_F(RegistryTest, AsksAWeekOfAGuardInAnOldNetworkAndHalvesThatForAnAbsence) {
  enrol_all(10, 18);
  pass(10 * 24h);
  enrol_all(18, 19);
  pass(RelayRegistry::kGuardUptime - 1s);
  EXPECT_FALSE(is_guard(18));
  pass(1s);
  EXPECT_TRUE(is_guard(18));
  pass(6min, key_of(18));
  enrol_all(18, 19);
  EXPECT_FALSE(is_guard(18));
  EXPECT_EQ(registry->find(key_of(18))->uptime, RelayRegistry::kGuardUptime / 2);
}

TEST_F(RegistryTest, VotesAsBeforeAfterARestartAndStillRefusesOlderDescriptors) {
  const Descriptor::Ptr relay = enrol(10, host(10), {.capacity_kbit = 9000, .family = 7, .leaving = true});
  registry->on_measured(key_of(10), 3000, now + 24h);
  pass(10min);
  EXPECT_EQ(registry->unsaved(), std::set{key_of(10)});
  const std::vector<ListedRelay> before = registry->vote();
  const Bytes stored = registry->find(key_of(10))->encode();
  const auto restart = [&](Duration away) {
    now += away;
    registry.emplace(network);
    registry->restore(now, RelayRegistry::Record::parse(stored).value());
    return registry->find(key_of(10));
  };

  EXPECT_EQ(restart(30min)->uptime, 10min);
  registry->sweep(now);
  EXPECT_EQ(registry->vote(), before);
  EXPECT_TRUE(registry->unsaved().empty());
  EXPECT_FALSE(registry->needs_test(now, *relay));
  EXPECT_EQ(verdict(10, host(10), 41min), Status::kStale);

  EXPECT_EQ(restart(2h)->uptime, 10min);
  EXPECT_TRUE(registry->vote().empty()) << "its onion keys have run out";
  EXPECT_EQ(restart(RelayRegistry::kRememberFor), nullptr);
}

TEST(RegistryRecord, HasAFixedFormAndRefusesTruncationOrAForgedDescriptor) {
  const Descriptor::Ptr descriptor = descriptor_at(identity_from(10), {host(10)});
  const Bytes bytes =
      RelayRegistry::Record{descriptor, 2, 3, false, 4, 5s, true, WallTime{6ms}, kNoon, WallTime{7ms}}
          .encode();
  Writer expected;
  expected.u8(1).sized(2, descriptor->encoded).u32(2).u32(3).u8(0).u8(1).u48(5).u48(6).u48(7).u8(1).u32(4);
  EXPECT_EQ(bytes, expected.finish());
  EXPECT_EQ(RelayRegistry::Record::parse(bytes).value().encode(), bytes);
  EXPECT_FALSE(RelayRegistry::Record::parse(flipped(bytes, 1))) << "version";
  EXPECT_FALSE(RelayRegistry::Record::parse(flipped(bytes, 800)));
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(RelayRegistry::Record::parse(ByteView{bytes}.first(size))) << size;
}

using Listings = std::vector<ListedRelay>;

// Each opinion is the whole of one authority's vote.
Listings tally_of(const Listings& opinions, std::size_t majority) {
  std::vector<RelayList> votes;
  for (const ListedRelay& opinion : opinions) votes.push_back({.relays = {opinion}});
  return tally(votes, majority);
}

TEST(Tally, ListsWhatAMajoritySaysWhateverTheOrderOfTheVotes) {
  const ListedRelay truth{{1}, 20, ListedRelay::kGuard, 7, host(1)};
  Listings opinions{{{1}, 10, truth.flags, 7, host(1)}, truth, {{1}, 4'000'000, 0xfe, 8, host(1)}};
  do {
    EXPECT_EQ(tally_of(opinions, 2), Listings{truth});
  } while (std::ranges::next_permutation(opinions, {}, &ListedRelay::weight).found);
  EXPECT_EQ(tally_of({truth, truth, {{2}, 20}}, 2), Listings{truth});
  EXPECT_EQ(tally_of({truth, truth, {{1}, 20, 0, 0, host(2)}}, 2), Listings{truth});
  EXPECT_EQ(tally_of({truth, {{1}, 20, truth.flags, 7, host(2)}}, 2), Listings{});
  EXPECT_EQ(tally_of({truth, {{1}, 30, 0, 8, host(1)}}, 2), (Listings{{{1}, 20, 0, 0, host(1)}}));
}

TEST(Tally, LetsNoMinorityRaiseTheWeightOfARelayThatRegistersWithFew) {
  const ListedRelay honest{{1}, 20};
  const ListedRelay lie{{1}, 4'000'000};
  EXPECT_EQ(tally_of({honest, lie}, 2), Listings{honest});
  EXPECT_EQ(tally_of({honest, lie, lie}, 3), Listings{honest});
}

// An authority's catalogue and bulletin, with relays that come, go, restart and rotate their keys.
class BulletinTest : public testing::Test {
 protected:
  struct Member {
    Identity identity;
    OnionKeys keys;
    ListedRelay listing;
    Descriptor::Ptr descriptor{};
  };
  struct Client {
    Catalogue catalogue{};
    WallTime since{};
  };

  void start(int relay) {
    const ListedRelay listing{key_of(relay), 100, 0, 0, host(relay)};
    members.erase(relay);
    describe(
        members.emplace(relay, Member{identity_from(relay), OnionKeys{now, random}, listing}).first->second);
  }
  void describe(Member& member) const {
    member.descriptor =
        Descriptor::sign(member.identity, {member.listing.address}, member.keys.schedule(), now);
  }
  void rotate(Member& member) {
    member.keys.rotate(now, random);
    describe(member);
  }
  [[nodiscard]] RelayList list() const {
    RelayList list{now, now + 3h};
    for (const auto& [relay, member] : members) list.relays.push_back(member.listing);
    std::ranges::sort(list.relays, {}, &ListedRelay::identity);
    return list;
  }
  void publish(bool new_list = true) {
    if (new_list) EXPECT_TRUE(held.take_list(now, signed_by(list().to_document(), {0}), network));
    for (const auto& [relay, member] : members) held.take(member.descriptor);
    bulletin.update(now, held);
    now += 1s;
  }
  void found(int relays) {
    for (int relay = 0; relay < relays; ++relay) start(relay);
    publish();
  }
  Reply fetch(Client& follower, WallTime until = {}) {
    const Reply reply = bulletin.changes(
        now, {.since = follower.since, .until = until, .wanted = follower.catalogue.wanted(now)});
    EXPECT_TRUE(reply.document.empty() || follower.catalogue.take_list(now, reply.document, network));
    for (const Bytes& item : reply.items) EXPECT_TRUE(follower.catalogue.take_item(item));
    follower.since = until != WallTime{} ? until : reply.time;
    return reply;
  }
  [[nodiscard]] bool is_current(const Client& follower) const {
    const auto same = [](const auto& a, const auto& b) { return a.second->encoded == b.second->encoded; };
    return follower.catalogue.document().encode() == held.document().encode() &&
           std::ranges::equal(follower.catalogue.descriptors(), held.descriptors(), same);
  }
  void change_something() {
    const int relay = static_cast<int>(random.below(8));
    const std::uint64_t choice = random.below(8);
    if (choice == 0) members.erase(relay);
    if (choice == 1) start(relay);
    if (choice == 2 && members.contains(relay)) members.at(relay).listing.weight = 1 + random.below(2);
    for (auto& [number, member] : members) {
      if (now >= member.keys.rotates_at()) rotate(member);
    }
    if (random.chance(0.02)) bulletin = {};  // The authority restarts.
    publish(choice <= 2 || now > held.list().published + 20min);
  }

  ChaChaRandom random{1};
  const Network network = network_of(1);
  WallTime now = kNoon;
  std::map<int, Member> members;
  Catalogue held;
  Bulletin bulletin;
  Client client;
};

TEST_F(BulletinTest, BringsEveryFollowerToTheSameListAndDescriptors) {
  found(8);
  std::vector<Client> followers(6);
  int patches = 0;
  for (int step = 0; step < 400; ++step) {
    now += std::chrono::seconds{random.below(300)};
    change_something();
    const std::size_t i = random.below(followers.size());
    // Odd ones ask by shared boundaries, and the later ones come seldom.
    if (random.below(1 + i / 2) != 0) continue;
    const bool anonymous = i % 2 == 1;
    const auto boundary = [&] {
      return anonymous ? now - 1min - (now - 1min).time_since_epoch() % 5min : WallTime{};
    };
    for (const Bytes& item : fetch(followers[i], boundary()).items)
      patches += Descriptor::label_of(item) ? 1 : 0;
    ASSERT_EQ(followers[i].catalogue.document().encode(), held.document().encode()) << step;
    // A second fetch brings what a patch did not fit, and the patches beyond the boundary.
    if (anonymous) now += 6min;
    fetch(followers[i], boundary());
    ASSERT_TRUE(is_current(followers[i])) << step;
  }
  EXPECT_GT(patches, 50);
}

TEST_F(BulletinTest, SendsOnlyWhatHasChangedAndOnlyOnce) {
  EXPECT_FALSE(bulletin.has_news(now, {}));
  found(4);
  EXPECT_EQ(fetch(client).items.size(), 4U);
  EXPECT_FALSE(bulletin.has_news(now, {client.since}));
  members.erase(0);
  members.at(1).listing.weight = 5;
  publish();
  const Reply reply = fetch(client);
  const ListChanges changes = ListChanges::parse(Document::parse(reply.document).value().body()).value();
  EXPECT_EQ(changes.removed, std::vector{key_of(0)});
  EXPECT_EQ(changes.changed.relays, Listings{members.at(1).listing});
  EXPECT_TRUE(reply.items.empty());
  // Both in the very millisecond of the reply before.
  for (const int relay : {2, 3}) {
    start(relay);
    held.take(members.at(relay).descriptor);
    bulletin.update(now, held);
    const Reply news = fetch(client);
    EXPECT_EQ(news.items, std::vector<Bytes>{members.at(relay).descriptor->encoded});
    EXPECT_TRUE(news.document.empty());
    EXPECT_TRUE(fetch(client).items.empty());
  }
}

TEST_F(BulletinTest, SendsARotationAsOnePatchAndTheWholeToOneWhoMissedAnother) {
  found(1);
  Client absent;
  fetch(client);
  fetch(absent);
  now += 65min;
  rotate(members.at(0));
  publish(false);
  EXPECT_TRUE(fetch(client, now - 1min).items.empty()) << "it lies beyond the boundary";
  EXPECT_TRUE(Descriptor::label_of(fetch(client, now).items.at(0)));
  EXPECT_TRUE(fetch(client, now).items.empty());
  EXPECT_TRUE(is_current(client));

  rotate(members.at(0));
  publish(false);
  fetch(absent);
  EXPECT_EQ(absent.catalogue.wanted(now), std::vector{members.at(0).descriptor->id});
  fetch(absent);
  EXPECT_TRUE(is_current(absent));
  EXPECT_TRUE(absent.catalogue.wanted(now).empty());
}

TEST_F(BulletinTest, DoesNotResendEveryDescriptorAfterARestartOrOneThatIsOverdue) {
  found(4);
  fetch(client);
  now += 10min;
  bulletin = {};
  publish(false);
  EXPECT_TRUE(fetch(client).items.empty());
  now += 80min;
  ASSERT_EQ(client.catalogue.wanted(now).size(), 4U);
  EXPECT_FALSE(bulletin.has_news(now, {.since = client.since, .wanted = client.catalogue.wanted(now)}));
}

TEST_F(BulletinTest, ClientsRefuseForgedChangesAndKeepTheirList) {
  found(3);
  const Bytes first = fetch(client).document;
  members.erase(0);
  members.at(1).listing.weight = 5;
  publish();
  const Bytes changes = bulletin.changes(now, {client.since}).document;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    client.catalogue.take_list(now, flipped(changes, 8 * i + i % 8), network);
    ASSERT_EQ(client.catalogue.document().encode(), first) << i;
  }
  EXPECT_FALSE(client.catalogue.take_list(now, flipped(changes, 8 * 20), network)) << "another is removed";
  EXPECT_FALSE(client.catalogue.take_list(now, signed_by(list().to_document(), {9}), network));
  EXPECT_FALSE(client.catalogue.take_list(now + 3h, changes, network));
  EXPECT_FALSE(Catalogue{}.take_list(now, changes, network)) << "they fit another list";
  EXPECT_TRUE(client.catalogue.take_list(now, changes, network));
  EXPECT_TRUE(client.catalogue.take_list(now, first, network)) << "a replay is no forgery";
  EXPECT_TRUE(is_current(client));
}

TEST_F(BulletinTest, ClientsKeepNoForgedOlderOrUnlistedDescriptor) {
  found(1);
  const Bytes older = members.at(0).descriptor->encoded;
  start(0);
  publish();
  fetch(client);
  const Descriptor::Ptr before = members.at(0).descriptor;
  rotate(members.at(0));
  const Descriptor& next = *members.at(0).descriptor;
  EXPECT_FALSE(client.catalogue.take_item(flipped(next.encoded, 800)));
  EXPECT_FALSE(client.catalogue.take_item({}));
  for (const Bytes& item :
       {older, flipped(next.patch_from(*before), 200), descriptor_at(identity_from(9), {host(9)})->encoded})
    client.catalogue.take_item(item);
  EXPECT_TRUE(is_current(client));
}

TEST_F(BulletinTest, ClientsNoticeWithheldDescriptorsAndGetThemElsewhere) {
  found(20);
  const Reply reply = bulletin.changes(now, {});
  ASSERT_TRUE(client.catalogue.take_list(now, reply.document, network));
  for (const Bytes& item : std::span{reply.items}.first(19)) {
    EXPECT_FALSE(client.catalogue.nearly_complete(now));
    client.catalogue.take_item(item);
  }
  EXPECT_TRUE(client.catalogue.nearly_complete(now));
  client.since = reply.time;
  EXPECT_EQ(fetch(client).items, std::vector<Bytes>{reply.items.back()});
  EXPECT_EQ(client.catalogue.take_table()->usable(), 20U);
  EXPECT_FALSE(client.catalogue.take_table());
  EXPECT_FALSE(client.catalogue.nearly_complete(now + 2h)) << "dead keys count as withheld";
}

}  // namespace
}  // namespace spindrift
