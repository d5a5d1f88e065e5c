#include <algorithm>
#include <set>

#include "core/link/halves.hpp"
#include "core/link/relay_links.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

bool same_after_prefix(const Datagram& a, const Datagram& b) {
  return std::equal(a.begin() + kPrefixSize, a.end(), b.begin() + kPrefixSize);
}

TEST(LinkMask, HidesTheHeaderAndGivesBackTheCellAndItsType) {
  ChaChaRandom random{1};
  const LinkMask mask{"test", {bytes_of("key")}};
  for (const LinkType type : {LinkType::kCell, LinkType::kHello, LinkType::kPong}) {
    Datagram plain = random.array<kDatagramSize>();
    Datagram masked = plain;
    mask.apply(type, CellView{masked});
    EXPECT_NE(to_array(CellView{masked}.slot_key()), to_array(CellView{plain}.slot_key()));
    EXPECT_EQ(mask.remove(CellView{masked}), type);
    EXPECT_TRUE(same_after_prefix(masked, plain));
  }
}

TEST(LinkMask, ShowsNothingOfAKeyThatTwoCellsShare) {
  const LinkMask mask{"test", {bytes_of("key")}};
  Datagram first{};
  Datagram second = flipped(first, 8 * kPrefixSize);
  mask.apply(LinkType::kCell, CellView{first});
  mask.apply(LinkType::kCell, CellView{second});
  for (std::size_t at = 0; at < kPrefixSize + kHeaderSize; at += 8) {
    EXPECT_NE(std::memcmp(&first[at], &second[at], 8), 0) << at;
  }
}

TEST(LinkMask, RefusesAnyFlipOrOtherKeyAndLeavesTheDatagramAlone) {
  const LinkMask mask{"test", {bytes_of("key")}};
  Datagram masked{};
  mask.apply(LinkType::kCell, CellView{masked});
  for (std::size_t bit = 0; bit < 8 * (kPrefixSize + kHeaderSize); ++bit) {
    Datagram forged = flipped(masked, bit);
    ASSERT_FALSE(mask.remove(CellView{forged})) << bit;
    ASSERT_EQ(forged, flipped(masked, bit));
  }
  EXPECT_FALSE(LinkMask("test", {bytes_of("other")}).remove(CellView{masked}));
  EXPECT_FALSE(LinkMask("other", {bytes_of("key")}).remove(CellView{masked}));
}

struct LinkEnd {
  LinkEnd(std::uint32_t number, WallTime started)
      : random{number + static_cast<std::uint64_t>(started.time_since_epoch().count())},
        identity{identity_from(number)},
        address{host(number)},
        keys{started, random} {}

  [[nodiscard]] Relay published() const {
    return {{identity.signing.public_key()}, Descriptor::sign(identity, {address}, keys.schedule(), kNoon)};
  }
  void advance(WallTime now) {
    if (now >= keys.rotates_at()) links.forget_own_key(keys.rotate(now, random));
  }
  void learn(const LinkEnd& other) {
    peer = other.published();
    links.retain(*table_of({peer.descriptor}));
  }

  ChaChaRandom random;
  Identity identity;
  Endpoint address;
  OnionKeys keys;
  RelayLinks links{keys};
  Relay peer;
};

bool crosses(LinkEnd& from, WallTime sent, LinkEnd& to, WallTime received) {
  const Datagram plain = from.random.array<kDatagramSize>();
  Datagram cell = plain;
  return from.links.apply(from.peer, sent, CellView{cell}) &&
         to.links.remove(to.peer, received, CellView{cell}) && same_after_prefix(cell, plain);
}

TEST(RelayLinks, HoldThroughRotationsWithSkewedClocksAndLateDescriptors) {
  for (const Duration apart : std::array<Duration, 3>{0min, 3min, 30min}) {
    for (const Duration skew : {-90s, 90s}) {
      LinkEnd a{1, kNoon};
      LinkEnd b{2, kNoon - apart};
      for (int minute = 0; minute < 200; ++minute) {
        const WallTime now = kNoon + minute * 1min;
        a.advance(now);
        b.advance(now + skew);
        if (minute % 40 == 0) {
          a.learn(b);
          b.learn(a);
        }
        ASSERT_TRUE(crosses(a, now, b, now + skew)) << minute;
        ASSERT_TRUE(crosses(b, now + skew, a, now)) << minute;
      }
    }
  }
}

TEST(RelayLinks, TreatABatchAsTheyTreatEachOfItsCells) {
  LinkEnd a{1, kNoon};
  LinkEnd b{2, kNoon};
  a.learn(b);
  b.learn(a);
  const Relay weak{{}, Descriptor::sign(identity_from(3), {host(3)}, OnionSchedule{}, kNoon)};
  std::vector<Datagram> cells(2 * kBatchCells + 5);
  std::vector<RelayLinks::Crossing> crossings;
  for (Datagram& cell : cells) {
    a.random.fill(cell);
    // Under the current keys, under the next, or under none.
    const WallTime sent = a.random.chance(0.7) ? kNoon : kNoon + kOnionKeyPeriod;
    if (a.random.chance(0.8)) ASSERT_TRUE(b.links.apply(b.peer, sent, CellView{cell}));
    crossings.push_back({a.random.chance(0.9) ? &a.peer : &weak, CellView{cell}});
  }
  std::vector<Datagram> alone = cells;
  a.links.remove(kNoon, crossings);
  for (std::size_t i = 0; i < cells.size(); ++i)
    EXPECT_EQ(crossings[i].ok, a.links.remove(*crossings[i].relay, kNoon, CellView{alone[i]})) << i;
  EXPECT_TRUE(cells == alone);
  a.links.apply(kNoon, crossings);
  for (std::size_t i = 0; i < cells.size(); ++i)
    EXPECT_EQ(crossings[i].ok, a.links.apply(*crossings[i].relay, kNoon, CellView{alone[i]})) << i;
  EXPECT_TRUE(cells == alone);
}

TEST(RelayLinks, RefuseReflectionsStrangersAndRetiredKeys) {
  LinkEnd a{1, kNoon};
  LinkEnd b{2, kNoon};
  LinkEnd stranger{3, kNoon};
  a.learn(b);
  b.learn(a);
  stranger.learn(b);
  EXPECT_FALSE(crosses(a, kNoon, a, kNoon));
  EXPECT_FALSE(crosses(stranger, kNoon, b, kNoon));
  EXPECT_TRUE(crosses(a, kNoon, b, kNoon));
  b.advance(b.keys.rotates_at());
  EXPECT_FALSE(crosses(a, kNoon, b, kNoon));
}

TEST(RelayLinks, ResumeOnceARestartedRelaysDescriptorArrives) {
  LinkEnd a{1, kNoon};
  a.learn(LinkEnd{2, kNoon});
  LinkEnd restarted{2, kNoon + 1s};
  restarted.learn(a);
  EXPECT_FALSE(crosses(a, kNoon, restarted, kNoon));
  a.learn(restarted);
  EXPECT_TRUE(crosses(a, kNoon, restarted, kNoon));
  EXPECT_TRUE(crosses(restarted, kNoon, a, kNoon));
}

TEST(RelayLinks, RefuseANeighbourWhoseKeysHaveLowOrder) {
  LinkEnd a{1, kNoon};
  const Relay weak{{}, Descriptor::sign(identity_from(2), {host(2)}, OnionSchedule{}, kNoon)};
  Datagram cell{};
  EXPECT_FALSE(a.links.apply(weak, kNoon, CellView{cell}));
  EXPECT_FALSE(a.links.remove(weak, kNoon, CellView{cell}));
}

class HalvesTest : public testing::Test {
 protected:
  std::vector<Sent> split(Datagram datagram) {
    Outbox outbox;
    halves.send(host(1), CellView{datagram}, random, outbox);
    return outbox.take();
  }

  ChaChaRandom random{1};
  Halves halves{DhPublic{9}, 64};
  DropCounts drops;
};

TEST_F(HalvesTest, JoinInEitherOrderOnceAndOnlyFromOneSender) {
  for (const std::size_t first : {0, 1}) {
    const Datagram datagram = random.array<kDatagramSize>();
    const std::vector<Sent> parts = split(datagram);
    ASSERT_EQ(parts.size(), 2U);
    EXPECT_EQ(parts[first].bytes.size(), kHalfSize);
    EXPECT_FALSE(halves.receive(host(2), parts[1 - first].bytes, drops));
    EXPECT_FALSE(halves.receive(host(1), parts[first].bytes, drops));
    EXPECT_FALSE(halves.receive(host(1), parts[first].bytes, drops));
    EXPECT_EQ(halves.receive(host(1), parts[1 - first].bytes, drops), datagram);
    EXPECT_FALSE(halves.receive(host(1), parts[1 - first].bytes, drops));
  }
}

TEST_F(HalvesTest, NeverMixUpDatagramsUnderLossAndReordering) {
  std::set<Datagram> complete;
  std::vector<Bytes> wire;
  for (int i = 0; i < 500; ++i) {
    const Datagram datagram = random.array<kDatagramSize>();
    const std::size_t before = wire.size();
    for (const Sent& part : split(datagram)) {
      if (!random.chance(0.1)) wire.push_back(part.bytes);
    }
    if (wire.size() == before + 2) complete.insert(datagram);
  }
  for (std::size_t i = 0; i + 4 < wire.size(); ++i) std::swap(wire[i], wire[i + random.below(4)]);
  const std::size_t possible = complete.size();
  for (const Bytes& half : wire) {
    if (const auto whole = halves.receive(host(1), half, drops)) ASSERT_EQ(complete.erase(*whole), 1U);
  }
  EXPECT_LT(complete.size(), possible / 10) << "few should be overwritten while they wait";
}

TEST_F(HalvesTest, CountWhatIsNotAHalf) {
  Bytes longer = split({})[0].bytes;
  longer.push_back(0);
  for (const Bytes& bytes : {Bytes{}, Bytes(kHalfSize - 1), Bytes(kHalfSize), longer}) {
    EXPECT_FALSE(halves.receive(host(1), bytes, drops));
  }
  EXPECT_EQ(drops[Drop::kWrongSize], 4U);
}

}  // namespace
}  // namespace spindrift
