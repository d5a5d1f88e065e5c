#include "core/session/session.hpp"

#include "core/records/puzzle.hpp"
#include "tests/unit/session/wire.hpp"

namespace spindrift::test {
namespace {

// Alice calls Bob, and is introduced whenever she asks to be.
class Sessions : public testing::Test {
 protected:
  void run(Duration time) {
    for (const Instant end = now + time; now < end; now += 20ms) {
      if (now >= alice.needs_introduction_at()) alice.introduce(now, bob_node.tail(now));
      ASSERT_GT(alice.poll(now), now);
      for (MockCarrier::Sent& cell : std::exchange(to_bob.sent, {})) {
        if (!drops(cell.payload, true)) reach_bob(cell);
      }
      ASSERT_GT(bob ? bob->poll(now) : kNever, now);
      for (MockCarrier::Sent& cell : std::exchange(to_alice.sent, {})) {
        if (!drops(cell.payload, false)) alice.receive(now, cell.payload, 0);
      }
    }
  }

  void reach_bob(MockCarrier::Sent& cell) {
    const std::optional<Opening> opening = Opening::read(cell.payload, cell.tail.payload_key, bob_key);
    if (!opening) {
      if (bob) bob->receive(now, cell.payload, 0);
    } else if (bob && bob->is_resumed_by(*opening)) {
      bob->resume(now, *opening);
      ++resumptions;
    } else {
      bob.emplace(now, bob_node.context, to_alice, *opening,
                  [this](ByteView packet) { bob_got.push_back(to_bytes(packet)); });
    }
  }

  void say(std::uint8_t value) { ASSERT_TRUE(alice.transport().send_ordered(1, Bytes{value})); }
  static PacketKind kind_of(const Payload& payload) { return PacketPrefix::of(payload).kind; }

  Instant now = kStart;
  Node alice_node{1};
  Node bob_node{2};
  MockCarrier to_bob{alice_node};
  MockCarrier to_alice{bob_node};
  DhKeyPair bob_key = DhKeyPair::generate(bob_node.random);
  std::vector<Bytes> alice_got;
  std::vector<Bytes> bob_got;
  Session alice{alice_node.context, to_bob, bob_key.public_key,
                [this](ByteView packet) { alice_got.push_back(to_bytes(packet)); }};
  std::optional<Session> bob;
  std::function<bool(const Payload&, bool from_alice)> drops = [](const Payload&, bool) { return false; };
  int resumptions = 0;
};

TEST_F(Sessions, CarryWhatWasQueuedBeforeTheHandshake) {
  say(1);
  run(2s);
  ASSERT_TRUE(alice.established() && bob->established());
  EXPECT_EQ(alice.binding(), bob->binding());
  EXPECT_EQ(bob_got, std::vector<Bytes>{Bytes{1}});
  bob->transport().send_unordered(now, 1, Bytes{2});
  run(2s);
  EXPECT_EQ(alice_got, std::vector<Bytes>{Bytes{2}});
}

TEST_F(Sessions, BindTheHandshakeToItsTailItsIdAndItsPeer) {
  const Tail tail = bob_node.tail(now);
  alice.introduce(now, tail);
  Payload payload = to_bob.sent.at(0).payload;
  EXPECT_TRUE(Opening::read(payload, tail.payload_key, bob_key));
  EXPECT_FALSE(Opening::read(payload, bob_node.tail(now).payload_key, bob_key));
  EXPECT_FALSE(Opening::read(payload, tail.payload_key, DhKeyPair::generate(bob_node.random)));
  payload[kPacketPrefixSize - 1] ^= 1U;
  EXPECT_FALSE(Opening::read(payload, tail.payload_key, bob_key));
}

TEST_F(Sessions, ShowTheCallersKeyOnlyByIk) {
  const DhKeyPair key = DhKeyPair::generate(alice_node.random);
  Session known{alice_node.context, to_bob, bob_key.public_key, nullptr, key};
  const Tail tail = bob_node.tail(now);
  const auto read = [&](NoisePattern pattern) {
    return Opening::read(to_bob.sent.back().payload, tail.payload_key, bob_key, pattern);
  };
  alice.introduce(now, tail);
  EXPECT_FALSE(read(NoisePattern::kIK));
  known.introduce(now, tail);
  EXPECT_FALSE(read(NoisePattern::kNK));
  const Opening opening = read(NoisePattern::kIK).value();
  EXPECT_EQ(opening.handshake.remote_static(), key.public_key);

  bob.emplace(now, bob_node.context, to_alice, opening, nullptr);
  bob->poll(now);
  known.receive(now, to_alice.sent.at(0).payload, 0);
  ASSERT_TRUE(known.established());
  EXPECT_EQ(known.binding(), bob->binding());
}

TEST_F(Sessions, PayForOneTailWithTheirId) {
  const Tail tail = bob_node.tail(now);
  alice.introduce(now, tail, SessionId{Puzzle{Opening::puzzle(tail.payload_key), 12}.solve()});
  const Payload& payload = to_bob.sent.at(0).payload;
  EXPECT_TRUE(Opening::pays(payload, Opening::puzzle(tail.payload_key), 12));
  EXPECT_TRUE(Opening::read(payload, tail.payload_key, bob_key));
  EXPECT_FALSE(Opening::pays(payload, Opening::puzzle(tail.payload_key), Puzzle::kMostBits));
  const Tail other = bob_node.tail(now);
  EXPECT_FALSE(Opening::pays(payload, Opening::puzzle(other.payload_key), 12));
  EXPECT_TRUE(Opening::pays(payload, Opening::puzzle(other.payload_key), 0));
}

TEST_F(Sessions, SurviveAForgedAnswer) {
  drops = [&](Payload forged, bool from_alice) {
    forged.back() ^= 1U;
    EXPECT_FALSE(!from_alice && alice.receive(now, forged, 0));
    return false;
  };
  run(100ms);
  EXPECT_TRUE(alice.established());
}

TEST_F(Sessions, KeepTheirFirstDataIfAllThatFollowsTheHandshakeIsLost) {
  drops = [&](const Payload& payload, bool) {
    return kind_of(payload) == PacketKind::kData && resumptions == 0;
  };
  say(1);
  run(8s);
  EXPECT_EQ(bob_got, std::vector<Bytes>{Bytes{1}});
}

class LostHandshake : public Sessions, public testing::WithParamInterface<PacketKind> {};

TEST_P(LostHandshake, OnlyDelaysTheSession) {
  int left = 3;
  drops = [&](const Payload& payload, bool) { return kind_of(payload) == GetParam() && left-- > 0; };
  run(30s);
  say(1);
  run(10s);
  EXPECT_LT(left, 0);
  EXPECT_EQ(bob_got, std::vector<Bytes>{Bytes{1}});
}

INSTANTIATE_TEST_SUITE_P(EachMessage, LostHandshake,
                         testing::Values(PacketKind::kOpen, PacketKind::kAccept, PacketKind::kData));

TEST_F(Sessions, GiveUpOnACallerWhoNeverAnswers) {
  alice.introduce(now, bob_node.tail(now));
  reach_bob(to_bob.sent.at(0));
  bob->transport().send_ordered(1, Bytes(10'000));
  for (; now <= kStart + Session::kHalfOpenLife; now += 100ms) ASSERT_GT(bob->poll(now), now);
  EXPECT_TRUE(bob->abandoned(now, 1h));
  EXPECT_LE(to_alice.sent.size(), kTailsPerCell);
  for (const MockCarrier::Sent& cell : to_alice.sent) EXPECT_EQ(kind_of(cell.payload), PacketKind::kAccept);
}

TEST_F(Sessions, ResumeAfterEveryTailHasExpired) {
  say(1);
  run(2s);
  const SessionBinding binding = alice.binding();
  drops = [](const Payload&, bool) { return true; };
  say(2);
  bob->transport().send_ordered(1, Bytes{9});
  run(4min);
  drops = [](const Payload&, bool) { return false; };
  run(1min);
  EXPECT_GT(resumptions, 0);
  EXPECT_EQ(alice.binding(), binding);
  EXPECT_EQ(bob_got, (std::vector<Bytes>{Bytes{1}, Bytes{2}}));
  EXPECT_EQ(alice_got, std::vector<Bytes>{Bytes{9}});
}

TEST_F(Sessions, StartAfreshWithAPeerThatHasForgotten) {
  run(2s);
  const SessionBinding binding = alice.binding();
  bob.reset();
  EXPECT_EQ(bob_node.context.memory.used, 0U);
  say(1);
  run(1min);
  say(2);
  run(10s);
  EXPECT_NE(alice.binding(), binding);
  EXPECT_EQ(alice.binding(), bob.value().binding());
  ASSERT_FALSE(bob_got.empty());
  EXPECT_EQ(bob_got.back(), Bytes{2});
}

TEST_F(Sessions, AreNotResumedByAStranger) {
  run(2s);
  const Tail tail = bob_node.tail(now);
  alice.introduce(now, tail);
  Opening opening = Opening::read(to_bob.sent.back().payload, tail.payload_key, bob_key).value();
  EXPECT_TRUE(bob->is_resumed_by(opening));
  opening.resumes = ResumeToken{};
  EXPECT_FALSE(bob->is_resumed_by(opening));
}

TEST_F(Sessions, DeliverInOrderThroughHeavyLoss) {
  run(2s);
  drops = [&](const Payload&, bool) { return bob_node.random.chance(0.2); };
  std::vector<Bytes> sent;
  for (int i = 0; i < 200; ++i) {
    ASSERT_TRUE(alice.transport().send_ordered(1, sent.emplace_back(random_bytes(alice_node.random, 1400))));
  }
  while (bob_got.size() < sent.size() && now < kStart + 10min) run(1s);
  EXPECT_TRUE(bob_got == sent);
}

TEST_F(Sessions, EndWhenOneSideCloses) {
  run(2s);
  EXPECT_FALSE(bob->abandoned(now, 1h));
  alice.transport().close(now);
  reach_bob(to_bob.sent.back());
  EXPECT_TRUE(bob->abandoned(now, 1h));
}

TEST(Frames, OfUnknownTypeAreSkippedAndMalformedOnesSpoilThePacket) {
  RawPeer peer;
  int delivered = 0;
  peer.on_packet = [&](ByteView) { ++delivered; };
  const Bytes datagram = datagram_frame(0, 1, 0, Bytes{1});
  peer.send(Writer{}.bytes(frame(FrameType{200}, Bytes(30, 0xff))).bytes(datagram).view());
  EXPECT_EQ(delivered, 1);
  peer.send(Writer{}.bytes(datagram).bytes(frame(FrameType::kTails, Bytes(5))).view());
  EXPECT_EQ(peer.node.context.drops[Drop::kBadPayload], 1U);
  peer.next_number = 0;
  peer.send(datagram);
  EXPECT_EQ(peer.node.context.drops[Drop::kReplayed], 1U);
  EXPECT_EQ(delivered, 1);
}

}  // namespace
}  // namespace spindrift::test
