// The network file and its updates, and what a node works out from them alone.
#include "core/node/time_keeper.hpp"
#include "core/records/network_history.hpp"
#include "core/records/puzzle.hpp"
#include "core/records/ranking.hpp"
#include "core/records/service_records.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

// Authorities 0, 1 and 2, of which 0 has the front end 3.
Network with_front_end() {
  Network network = network_of(4);
  network.authorities[3].front_end_of = key_of(0);
  return network;
}

TEST(Network, RoundTripsSkipsLaterFieldsAndRefusesTruncation) {
  Network network = with_front_end();
  network.serial = 7;
  network.authorities[1].addresses.push_back(endpoint("fd00:1::1"));
  Bytes bytes = network.encode();
  EXPECT_EQ(Network::parse(bytes).value().encode(), bytes);
  EXPECT_EQ(Network::parse(bytes).value().authorities, network.authorities);
  EXPECT_FALSE(Network::parse(flipped(bytes, 1))) << "version";
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(Network::parse(ByteView{bytes}.first(size))) << size;
  bytes.push_back(1);
  EXPECT_TRUE(Network::parse(bytes));
}

TEST(Network, NamesEachFlawAndIsThenNotRead) {
  using Spoil = void (*)(Network&);
  const std::vector<std::pair<std::string_view, Spoil>> cases{
      {"name", [](Network& n) { n.name.clear(); }},
      {"name", [](Network& n) { n.name = "a\nb"; }},
      {"name", [](Network& n) { n.name.assign(Network::kLongestName + 1, 'a'); }},
      {"15", [](Network& n) { n = network_of(0); }},
      {"15", [](Network& n) { n = network_of(kMostAuthorities + 1); }},
      {"twice", [](Network& n) { n.authorities[2] = n.authorities[1]; }},
      {"front end", [](Network& n) { n.authorities[3].front_end_of = key_of(9); }},
      {"front end", [](Network& n) { n.authorities[3].front_end_of = key_of(3); }},
      {"front end", [](Network& n) { n.authorities[1].front_end_of = key_of(3); }},
      {"addresses", [](Network& n) { n.authorities[0].addresses.clear(); }},
      {"addresses", [](Network& n) { n.authorities[0].addresses.assign(5, host(1)); }},
      {"addresses", [](Network& n) { n.authorities[0].addresses = {host(1, 0)}; }},
      {"addresses", [](Network& n) { n.authorities[0].addresses = {endpoint("0.0.0.0")}; }},
      {"ipv4_range", [](Network& n) { n.ipv4_range.length = 13; }},
      {"ipv4_range", [](Network& n) { n.ipv4_range.length = 200; }},
      {"ipv4_range", [](Network& n) { n.ipv4_range.length = 8; }},
      {"ipv4_range", [](Network& n) { n.ipv4_range.address = IpAddress::v4(0x7f000000); }},
      {"ipv4_range", [](Network& n) { n.ipv4_range.address = IpAddress::v4(0xe0000000); }},
      {"puzzle_bits", [](Network& n) { n.puzzle_bits = Network::kMostPuzzleBits + 1; }},
      {"list_period", [](Network& n) { n.list_period = 0s; }},
      {"list_period", [](Network& n) { n.list_period = 3601s; }},
      {"weight_cap", [](Network& n) { n.weight_cap_kbit = 999; }},
      {"relays_per_address", [](Network& n) { n.relays_per_address = 0; }}};
  for (const auto& [word, spoil] : cases) {
    Network network = with_front_end();
    spoil(network);
    EXPECT_NE(network.flaw().find(word), std::string_view::npos) << word;
    EXPECT_FALSE(Network::parse(network.encode())) << word;
  }
}

TEST(Network, GivesAFrontEndNoVoteAndAsksEnoughToMeetAnHonestAuthority) {
  EXPECT_EQ(with_front_end().signers(), network_of(3).signers());
  EXPECT_EQ(with_front_end().signer_count(), 3U);
  for (const auto& [count, majority, witnesses] : std::vector<std::array<std::uint32_t, 3>>{
           {1, 1, 1}, {2, 2, 2}, {3, 2, 2}, {4, 3, 2}, {5, 3, 3}, {15, 8, 8}}) {
    EXPECT_EQ(network_of(count).majority(), majority) << count;
    EXPECT_EQ(network_of(count).blocking_minority(), count - majority + 1) << count;
    EXPECT_EQ(network_of(count).witnesses(), witnesses) << count;
  }
}

Bytes update_to(Network network, std::uint32_t serial, std::initializer_list<int> signers) {
  network.serial = serial;
  return signed_by(NetworkUpdate{kNoon, network}.to_document(), signers);
}

TEST(NetworkHistory, TakesOnlyTheNextUpdateFromAMajorityOfThoseBeforeIt) {
  NetworkHistory history{network_of(3)};
  EXPECT_EQ(history.apply(update_to(network_of(5), 1, {0, 3, 4})), Status::kBadSignature);
  EXPECT_EQ(history.apply(update_to(network_of(5), 2, {0, 1})), Status::kStale);
  const Bytes grow = update_to(network_of(5), 1, {0, 1});
  for (std::size_t i = 0; i < grow.size(); ++i)
    EXPECT_NE(history.apply(flipped(grow, 8 * i + i % 8)), Status::kOk) << i;
  EXPECT_EQ(history.apply(grow), Status::kOk);
  EXPECT_EQ(history.current().signers(), network_of(5).signers());
  EXPECT_EQ(history.apply(grow), Status::kStale);
  EXPECT_EQ(history.apply(update_to(network_of(1), 2, {0, 1})), Status::kBadSignature);
  EXPECT_EQ(history.apply(update_to(network_of(1), 2, {0, 3, 4})), Status::kOk);
}

TEST(NetworkHistory, RefusesANewNameOrRangeAndAnUpdateThatIsTooLarge) {
  NetworkHistory history{network_of(1)};
  Network next = network_of(1);
  next.name = "other";
  EXPECT_EQ(history.apply(update_to(next, 1, {0})), Status::kMalformed);
  next = network_of(1);
  next.ipv4_range = IpPrefix::parse("100.64.0.0/10").value();
  EXPECT_EQ(history.apply(update_to(next, 1, {0})), Status::kMalformed);
  Bytes body = to_bytes(Document::parse(update_to(network_of(1), 1, {}))->body());
  EXPECT_EQ(history.apply(signed_by({DocumentKind::kListVote, body}, {0})), Status::kMalformed);
  body.resize(NetworkHistory::kMostUpdateBytes);
  EXPECT_EQ(history.apply(signed_by({DocumentKind::kNetworkUpdate, body}, {0})), Status::kMalformed);
  EXPECT_EQ(history.current().serial, 0U);
}

TEST(NetworkHistory, HonoursTheFormerAuthoritiesLeasesForADay) {
  NetworkHistory history{network_of(1)};
  const Lease lease{Claim::sign(identity_from(9), "a.anon"), 0x0ac10000, kNoon + Lease::kLife};
  const Bytes document = signed_by(lease.to_document(), {0});
  ASSERT_EQ(history.apply(update_to(network_of(3), 1, {0})), Status::kOk);
  ASSERT_EQ(history.apply(update_to(with_front_end(), 2, {0, 1})), Status::kOk);
  EXPECT_TRUE(Lease::verify(document, history.current(), kNoon + 24h - 1ms));
  EXPECT_FALSE(Lease::verify(document, history.current(), kNoon + 24h));
}

TEST(NetworkHistory, BringsOthersUpToDateInStepsAndComesBackFromDisk) {
  NetworkHistory history{network_of(1)};
  for (std::uint32_t serial = 1; serial <= 40; ++serial)
    ASSERT_EQ(history.apply(update_to(network_of(1), serial, {0})), Status::kOk);
  NetworkHistory behind{network_of(1)};
  for (const std::uint32_t reached : {32U, 40U, 40U}) {
    for (const Bytes& update : history.updates_after(behind.current().serial))
      EXPECT_EQ(behind.apply(update), Status::kOk);
    EXPECT_EQ(behind.current().serial, reached);
  }

  Network newer_file = network_of(1);
  newer_file.serial = 30;
  NetworkHistory restored{newer_file};
  EXPECT_TRUE(restored.restore(history.encode()));
  EXPECT_EQ(restored.current().serial, 40U);
  EXPECT_EQ(restored.updates_after(30), history.updates_after(30));
  EXPECT_TRUE(restored.updates_after(29).empty());
  EXPECT_FALSE(NetworkHistory{network_of(1)}.restore(restored.encode())) << "a gap";
  EXPECT_FALSE(NetworkHistory{network_of(3)}.restore(history.encode())) << "another network's";
  EXPECT_FALSE(NetworkHistory{network_of(1)}.restore({}));
}

TEST(Ranking, GroupsFrontEndsSpreadsSubjectsAndIgnoresTheFilesOrder) {
  const Network network = with_front_end();
  Network reversed = network;
  std::ranges::reverse(reversed.authorities);
  Network smaller = network;
  smaller.authorities.erase(smaller.authorities.begin() + 1);
  std::map<VerifyKey, int> firsts;
  for (int i = 0; i < 600; ++i) {
    const Bytes subject = Writer{}.u32(i).finish();
    Ranking ranking = rank_authorities(network, subject);
    ASSERT_EQ(ranking.size(), 3U);
    ASSERT_TRUE(ranking == rank_authorities(reversed, subject));
    ++firsts[ranking.front().front().identity.signing];
    std::erase(ranking, std::vector{network.authorities[1]});
    ASSERT_TRUE(ranking == rank_authorities(smaller, subject)) << "the rest keep their order";
  }
  for (const int machine : {1, 2}) EXPECT_NEAR(firsts[key_of(machine)], 200, 45);
  for (const int machine : {0, 3}) EXPECT_NEAR(firsts[key_of(machine)], 100, 35);
}

TEST(Puzzle, IsWorkedAtInSlicesFromWhereItIsToldToStart) {
  const Digest seed{1};
  Puzzle puzzle{seed, 17, 1000};
  int slices = 1;
  while (!puzzle.work()) ++slices;
  EXPECT_GT(slices, 1);
  EXPECT_GE(puzzle.solve(), 1000U);
  EXPECT_GE(Puzzle::worth(seed, puzzle.solve()), 17U);
  EXPECT_EQ((Puzzle{seed, 0, 5}.work()), 5U);
}

constexpr Price::Terms kTerms{.per_second = 10, .free_burst = 20, .per_bit = 5, .most_bits = 16};

TEST(Price, IsNothingAtItsRateAndFallsSoonAfterAnyFlood) {
  Price price{kTerms};
  Instant now = kStart;
  for (int i = 0; i < 1000; ++i, now += 100ms) {
    ASSERT_EQ(price.bits(now), 0U);
    price.charge();
  }
  for (int i = 0; i < 100'000; ++i) {
    ASSERT_LE(price.bits(now), kTerms.most_bits);
    price.charge();
  }
  EXPECT_EQ(price.bits(now), kTerms.most_bits);
  EXPECT_EQ(price.bits(now + 10s), 0U);
}

TEST(Price, HoldsAGreedyBuyerToItsRate) {
  Price price{kTerms};
  int sold = 0;
  // The buyer tries 50,000 numbers a second.
  for (Instant now = kStart; now < kStart + 100s; ++sold) {
    now += 20us * (1 << price.bits(now));
    price.charge();
  }
  EXPECT_NEAR(sold, 1000, 70);
}

class TimeTest : public testing::Test {
 protected:
  void greet(int authority, Duration error) {
    keeper.on_greeting(now, network.authorities.at(authority), truth() + error);
  }
  void sign(int authority, Duration error) {
    keeper.on_signed_time(now, network.authorities.at(authority), truth() + error);
  }
  [[nodiscard]] WallTime truth() const { return kNoon + (now - kStart); }
  [[nodiscard]] Duration error() const { return context.clock.at(now) - truth(); }

  ChaChaRandom random{1};
  Context context{random};
  Network network = with_front_end();
  TimeKeeper keeper{context, network, TimeKeeper::Kind::kClient};
  Instant now = kStart;
};

TEST_F(TimeTest, StartsOnlyOnceAMajorityAgrees) {
  greet(0, 24h);
  greet(3, 24h);
  EXPECT_FALSE(context.clock.known()) << "a front end is no second witness";
  greet(1, 0s);
  EXPECT_FALSE(context.clock.known());
  now += 1min;
  greet(2, 0s);
  ASSERT_TRUE(context.clock.known());
  EXPECT_EQ(error(), 0s);
}

TEST_F(TimeTest, IsNotMovedByOneLiarInThree) {
  keeper.on_guard_time(now, truth());
  for (const int honest : {1, 2}) {
    for (const Duration lie : std::initializer_list<Duration>{1s, -1s, 24h, -24h}) {
      now += 1h;
      sign(0, lie);
      sign(3, lie);
      sign(honest, 0s);
      EXPECT_EQ(error(), 0s);
    }
  }
}

TEST_F(TimeTest, IsNotMovedByTwoLiarsInFiveWhoAnswerFirst) {
  network = network_of(5);
  keeper.on_guard_time(now, truth());
  for (int authority = 0; authority < 5; ++authority) {
    sign(authority, authority < 2 ? 3s : 0s);
    EXPECT_EQ(error(), 0s) << authority;
  }
}

TEST_F(TimeTest, FollowsAMajorityButNoFasterThanAClockDrifts) {
  keeper.on_guard_time(now, truth());
  sign(1, 1s);
  sign(2, 2s);
  EXPECT_EQ(error(), 1s);
  for (; now < kStart + 1h; now += 1min) {
    for (const int authority : {0, 1, 2}) sign(authority, 24h);
  }
  EXPECT_GT(error(), 4s);
  EXPECT_LE(error(), 4s + 720ms);
}

TEST_F(TimeTest, NeverStepsARelayBackOrMovesAnAuthority) {
  TimeKeeper{context, network, TimeKeeper::Kind::kAuthority}.on_guard_time(now, truth());
  EXPECT_FALSE(context.clock.known());
  TimeKeeper relay{context, network, TimeKeeper::Kind::kRelay};
  relay.on_guard_time(now, truth() + 10s);
  relay.on_guard_time(now, truth());
  EXPECT_EQ(error(), 10s);
  now += 11s;
  EXPECT_EQ(error(), 0s);
}

}  // namespace
}  // namespace spindrift
