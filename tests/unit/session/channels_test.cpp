#include <algorithm>
#include <map>

#include "tests/unit/session/wire.hpp"

namespace spindrift::test {
namespace {

Bytes packet_of(FlowId flow, std::size_t size) { return Writer{}.u16(flow).bytes(Bytes(size - 2)).finish(); }

struct LanePair {
  explicit LanePair(std::size_t limit = kAmple) : budget{limit} {}

  bool arrive(const Cell& cell) {
    bool kept = true;
    const auto deliver = [&](ByteView packet) { got[Reader{packet}.u16()].push_back(to_bytes(packet)); };
    for (const LaneFrame& each : cell.frames<LaneFrame>()) kept = receiver.receive(each, deliver) && kept;
    return kept;
  }

  Budget budget;
  Lanes sender{budget};
  Lanes receiver{budget};
  std::map<FlowId, std::vector<Bytes>> got;
};

TEST(Lanes, KeepEachFlowInOrderOnARoughPath) {
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    ChaChaRandom random{seed};
    LanePair pair{seed % 2 == 0 ? kAmple : 0};
    RoughPath path{pair.sender, random};
    std::map<FlowId, std::vector<Bytes>> sent;
    const std::uint64_t flows = seed % 3 == 0 ? 1000 : 4;
    for (int i = 0; i < 600 || path.busy(); ++i) {
      ASSERT_LT(i, 200'000) << "stuck with seed " << seed;
      const FlowId flow = random.below(flows);
      const Bytes packet = Writer{}.u16(flow).bytes(random_bytes(random, random.below(1500))).finish();
      if (i < 600 && pair.sender.send(flow, packet)) sent[flow].push_back(packet);
      path.step([&](const Cell& cell) { return pair.arrive(cell); });
    }
    ASSERT_TRUE(pair.got == sent) << seed;
    ASSERT_EQ(pair.budget.used, 0U);
    ASSERT_EQ(pair.sender.unsent(), 0U);
  }
}

TEST(Lanes, ALossHoldsUpOnlyItsOwnFlow) {
  LanePair pair;
  pair.sender.send(1, packet_of(1, 100));
  const Cell missing = Cell::from(pair.sender);
  pair.sender.send(1, packet_of(1, 200));
  pair.sender.send(257, packet_of(257, 100));
  pair.arrive(Cell::from(pair.sender));
  EXPECT_EQ(pair.got[257].size(), 1U);
  EXPECT_TRUE(pair.got[1].empty());
  missing.lost(pair.sender);
  pair.arrive(Cell::from(pair.sender));
  EXPECT_EQ(pair.got[1], (std::vector<Bytes>{packet_of(1, 100), packet_of(1, 200)}));
}

TEST(Lanes, TakeTurns) {
  LanePair pair;
  for (const FlowId flow : {1, 2, 3}) {
    for (int i = 0; i < 100; ++i) pair.sender.send(flow, packet_of(flow, 1000));
  }
  for (int i = 0; i < 90; ++i) pair.arrive(Cell::from(pair.sender));
  EXPECT_GT(pair.got[1].size(), 20U);
  EXPECT_EQ(pair.got[2].size(), pair.got[1].size());
  EXPECT_EQ(pair.got[3].size(), pair.got[1].size());
}

TEST(Lanes, CarryTheLargestPacketAndNoLarger) {
  LanePair pair;
  EXPECT_FALSE(pair.sender.send(1, packet_of(1, Lanes::kMostPacketSize + 1)));
  EXPECT_TRUE(pair.sender.send(1, packet_of(1, Lanes::kMostPacketSize)));
  while (pair.sender.has_pending()) pair.arrive(Cell::from(pair.sender, 11));
  EXPECT_EQ(pair.got[1], std::vector<Bytes>{packet_of(1, Lanes::kMostPacketSize)});
}

TEST(Lanes, LeaveRoomForALightFlowWhenFull) {
  for (const std::size_t limit : {kAmple, std::size_t{0}}) {
    LanePair pair{limit};
    const Bytes packet = packet_of(1, 16'000);
    while (pair.sender.send(1, packet)) ASSERT_LE(pair.budget.used, Lanes::kMostBytesToSend);
    EXPECT_TRUE(pair.sender.send(2, packet_of(2, 100)));
  }
}

TEST(Lanes, RefuseEarlyDataButNeverWhatFillsTheGap) {
  LanePair pair{0};
  const Bytes piece = Writer{}.sized(2, packet_of(1, 798)).finish();
  std::size_t delivered = 0;
  const auto count = [&](ByteView) { ++delivered; };
  std::size_t pieces = 1;
  while (pair.receiver.receive({0, pieces * piece.size(), piece}, count)) ASSERT_LT(++pieces, 1000U);
  EXPECT_TRUE(pair.receiver.receive({0, 0, piece}, count));
  EXPECT_EQ(delivered, pieces);
  EXPECT_EQ(pair.budget.used, 0U);
}

class DatagramPair : public testing::Test {
 protected:
  std::vector<Cell> drain(std::size_t room = kPlaintextSize - 2) {
    std::vector<Cell> cells;
    while (sender.has_pending()) {
      cells.push_back(Cell::written_by([&](Draft& draft) { sender.write(now, draft); }, room));
      EXPECT_TRUE(cells.back().record.chunks().empty()) << "it would be resent";
    }
    return cells;
  }
  void arrive(const Cell& cell) {
    for (const DatagramFrame& each : cell.frames<DatagramFrame>()) {
      receiver.receive(now, each, [&](ByteView packet) { got.push_back(to_bytes(packet)); });
    }
  }

  ChaChaRandom random{1};
  Instant now = kStart;
  Budget budget{kAmple};
  Datagrams sender{budget};
  Datagrams receiver{budget};
  std::vector<Bytes> got;
};

TEST_F(DatagramPair, SplitsAndJoinsInAnyOrder) {
  std::vector<Bytes> sent;
  for (const std::size_t size : {1, 768, 769, 884, 885, 1500, 9000, 65'535}) {
    ASSERT_TRUE(sender.send(now, size % 3, sent.emplace_back(random_bytes(random, size))));
  }
  std::vector<Cell> cells = drain();
  for (; !cells.empty(); cells.pop_back()) {
    std::swap(cells[random.below(cells.size())], cells.back());
    arrive(cells.back());
  }
  EXPECT_TRUE(std::ranges::is_permutation(got, sent));
  EXPECT_EQ(budget.used, 0U);
  EXPECT_EQ(sender.unsent(), 0U);
}

TEST_F(DatagramPair, LosesOnlyThePacketWhosePartIsLost) {
  sender.send(now, 1, Bytes(2000, 1));
  sender.send(now, 1, Bytes(2000, 2));
  const std::vector<Cell> cells = drain();
  for (const Cell& cell : std::span{cells}.subspan(1)) arrive(cell);
  EXPECT_EQ(got, std::vector<Bytes>{Bytes(2000, 2)});
}

TEST_F(DatagramPair, LetsFlowsTakeTurns) {
  while (sender.send(now, 1, Bytes(700, 1))) ASSERT_LE(budget.used, Datagrams::kMostBytesToSend);
  ASSERT_TRUE(sender.send(now, 2, Bytes(700, 2)));
  arrive(drain().at(1));
  EXPECT_EQ(got, std::vector<Bytes>{Bytes(700, 2)});
}

TEST_F(DatagramPair, DropsWhatHasWaitedTooLong) {
  sender.send(now, 1, Bytes(10, 1));
  now += Datagrams::kLongestWait + 1ms;
  sender.send(now, 1, Bytes(10, 2));
  arrive(drain().at(0));
  EXPECT_EQ(got, std::vector<Bytes>{Bytes(10, 2)});
  EXPECT_EQ(budget.used, 0U);
}

TEST_F(DatagramPair, RefusesWhatCannotBeCarried) {
  EXPECT_FALSE(sender.send(now, 1, {}));
  EXPECT_FALSE(sender.send(now, 1, Bytes(Datagrams::kMostPacketSize + 1)));
  EXPECT_FALSE(sender.has_pending());
}

TEST_F(DatagramPair, CarriesTheLargestPacketWithNoBudget) {
  budget.limit = 0;
  ASSERT_TRUE(sender.send(now, 1, Bytes(Datagrams::kMostPacketSize)));
  EXPECT_FALSE(sender.send(now, 2, Bytes(1)));
  for (const Cell& cell : drain()) arrive(cell);
  EXPECT_EQ(got.size(), 1U);
}

struct StreamEnd {
  StreamEnd(Budget& budget, bool initiator) : streams{budget, initiator} { streams.accept_incoming(); }

  bool arrive(const Cell& cell) {
    bool kept = true;
    for (const StreamFrame& each : cell.frames<StreamFrame>()) kept = streams.receive(each) && kept;
    for (const CreditFrame& each : cell.frames<CreditFrame>()) kept = streams.receive(each) && kept;
    for (const ResetFrame& each : cell.frames<ResetFrame>()) streams.receive(each);
    return kept;
  }
  void send_to(StreamEnd& other) {
    while (streams.has_pending()) {
      const Cell cell = Cell::from(streams);
      ASSERT_TRUE(other.arrive(cell));
      cell.acked(streams);
    }
  }
  // Uses up the room for streams, and returns how much there was.
  std::size_t free_places() {
    std::size_t count = 0;
    while (streams.open()) ++count;
    return count;
  }

  Streams streams;
};

class StreamPair : public testing::Test {
 protected:
  Budget budget{kAmple};
  StreamEnd alice{budget, true};
  StreamEnd bob{budget, false};
};

void echo_on_a_rough_path(std::uint64_t seed) {
  ChaChaRandom random{seed};
  Budget budget{kAmple};
  StreamEnd alice{budget, true};
  StreamEnd bob{budget, false};
  RoughPath out{alice.streams, random};
  RoughPath back{bob.streams, random};
  std::map<StreamId, Bytes> sent;
  std::map<StreamId, Bytes> echoed;
  std::map<StreamId, int> ends;
  for (int i = 0; i < 8; ++i) {
    const StreamId id = alice.streams.open().value();
    for (int part = 0; part < 10; ++part) {
      const Bytes bytes = random_bytes(random, random.below(1 + i * 200));
      append(sent[id], bytes);
      ASSERT_TRUE(alice.streams.write(id, bytes, part == 9));
    }
  }
  for (int i = 0; out.busy() || back.busy(); ++i) {
    ASSERT_LT(i, 100'000);
    out.step([&](const Cell& cell) { return bob.arrive(cell); });
    back.step([&](const Cell& cell) { return alice.arrive(cell); });
    while (const auto input = bob.streams.read()) bob.streams.write(input->id, input->bytes, input->ended);
    while (const auto input = alice.streams.read()) {
      append(echoed[input->id], input->bytes);
      ends[input->id] += input->ended && !input->reset ? 1 : 0;
    }
    const StreamId victim = 2 * random.below(8);
    if (seed % 2 == 1 && i < 40 && random.chance(0.1) && sent.erase(victim) > 0) alice.streams.reset(victim);
  }
  for (const auto& [id, bytes] : sent) {
    ASSERT_TRUE(echoed[id] == bytes);
    ASSERT_EQ(ends[id], 1);
  }
  ASSERT_EQ(budget.used, 0U);
  ASSERT_EQ(alice.free_places(), Streams::kMostOpen);
  ASSERT_EQ(bob.free_places(), Streams::kMostOpen);
}

TEST(Streams, EchoOrResetCleanlyOnARoughPath) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) ASSERT_NO_FATAL_FAILURE(echo_on_a_rough_path(seed)) << seed;
}

TEST_F(StreamPair, SendsNoFasterThanTheReaderReads) {
  const StreamId id = alice.streams.open().value();
  ASSERT_TRUE(alice.streams.write(id, Bytes(Streams::kFirstCredit + 1000), true));
  alice.send_to(bob);
  EXPECT_FALSE(bob.streams.has_pending());
  const Streams::Input first = bob.streams.read().value();
  EXPECT_EQ(first.bytes.size(), Streams::kFirstCredit);
  EXPECT_FALSE(first.ended);

  Cell::from(bob.streams).lost(bob.streams);
  bob.send_to(alice);
  alice.send_to(bob);
  const Streams::Input second = bob.streams.read().value();
  EXPECT_EQ(second.bytes.size(), 1000U);
  EXPECT_TRUE(second.ended);
}

TEST_F(StreamPair, TakesNothingPastItsEndOrItsBound) {
  const StreamId id = alice.streams.open().value();
  EXPECT_FALSE(alice.streams.write(id, Bytes(Streams::kMostBytes + 1), true));
  EXPECT_TRUE(alice.streams.write(id, Bytes(1), true));
  EXPECT_FALSE(alice.streams.write(id, Bytes(1), false));
  EXPECT_FALSE(alice.streams.write(id + 2, Bytes(1), false));
}

TEST_F(StreamPair, TellsTheReaderOfAReset) {
  const StreamId id = alice.streams.open().value();
  alice.streams.write(id, Bytes(5), false);
  alice.send_to(bob);
  alice.streams.reset(id);
  Cell::from(alice.streams).lost(alice.streams);
  alice.send_to(bob);
  const Streams::Input input = bob.streams.read().value();
  EXPECT_TRUE(input.ended && input.reset);
  EXPECT_EQ(budget.used, 0U);
}

TEST_F(StreamPair, DoesNotOpenAStreamWhoseResetCameFirst) {
  const StreamId id = alice.streams.open().value();
  alice.streams.write(id, Bytes(5), false);
  const Cell overtaken = Cell::from(alice.streams);
  alice.streams.reset(id);
  alice.send_to(bob);
  bob.arrive(overtaken);
  EXPECT_FALSE(bob.streams.read());
  EXPECT_EQ(bob.free_places(), Streams::kMostOpen);
}

TEST_F(StreamPair, ResetsAStreamThatBreaksTheRules) {
  const Bytes data(10);
  const std::vector<std::vector<StreamFrame>> offences{
      {{0, Streams::kFirstCredit, false, data}},    // Past the window.
      {{2, 10, true, data}, {2, 20, false, data}},  // Past the end.
      {{4, 0, false, data}, {4, 5, true, {}}},      // Ends before what was read.
      {{6, 20, false, data}, {6, 10, true, data}},  // Ends before what is held.
      {{8, 30, true, {}}, {8, 20, true, {}}}};      // Ends twice.
  for (const std::vector<StreamFrame>& frames : offences) {
    for (const StreamFrame& each : frames) ASSERT_TRUE(bob.streams.receive(each));
    const std::optional<Streams::Input> input = bob.streams.read();
    EXPECT_TRUE(input && input->reset) << frames[0].id;
    EXPECT_EQ(Cell::from(bob.streams).frames<ResetFrame>().size(), 1U) << frames[0].id;
  }
}

TEST_F(StreamPair, RefusesStreamsUnaskedOrBeyondTheLimit) {
  Streams closed{budget, false};
  const Bytes data(1);
  ASSERT_TRUE(closed.receive({0, 0, false, data}));
  EXPECT_FALSE(closed.read());
  EXPECT_EQ(Cell::from(closed).frames<ResetFrame>().size(), 1U);

  for (StreamId id = 0; id <= 2 * Streams::kMostOpen; id += 2) {
    ASSERT_TRUE(bob.streams.receive({id, 0, false, data}));
  }
  EXPECT_EQ(Cell::from(bob.streams).frames<ResetFrame>().at(0).id, 2 * Streams::kMostOpen);
  EXPECT_FALSE(bob.streams.open());
}

TEST_F(StreamPair, NeverReopensAFinishedStream) {
  const Bytes data(1);
  for (int i = 0; i < 1500; ++i) {
    const StreamId id = alice.streams.open().value();
    alice.streams.write(id, data, true);
    alice.send_to(bob);
    bob.streams.write(bob.streams.read().value().id, {}, true);
    bob.send_to(alice);
    ASSERT_TRUE(alice.streams.read().value().ended);
  }
  for (StreamId id = 0; id < 3000; ++id) ASSERT_TRUE(bob.streams.receive({id, 0, true, data}));
  EXPECT_FALSE(bob.streams.read());
}

}  // namespace
}  // namespace spindrift::test
