#include <algorithm>
#include <deque>

#include "relay/egress.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

struct ModelQueue {
  bool push(std::size_t line, std::uint32_t value) {
    const bool full = size == capacity;
    if (full) {
      std::ranges::max_element(lines, {}, [](const auto& each) { return each.size(); })->pop_front();
    } else {
      ++size;
    }
    lines[line].push_back(value);
    return !full;
  }
  std::pair<std::size_t, std::uint32_t> pop() {
    while (lines[turn].empty()) turn = (turn + 1) % lines.size();
    const std::pair next{turn, lines[turn].front()};
    lines[turn].pop_front();
    turn = (turn + 1) % lines.size();
    --size;
    return next;
  }

  std::size_t capacity;
  std::size_t size = 0;
  std::size_t turn = 0;
  std::array<std::deque<std::uint32_t>, FairQueue::kLines> lines{};
};

TEST(FairQueue, AgreesWithANaiveModel) {
  ChaChaRandom random{1};
  const auto bytes_for = [](std::uint32_t value) { return Bytes(value % (kDatagramSize + 1), value % 256); };
  for (const std::size_t capacity : {1, 7, 200}) {
    FairQueue queue{capacity};
    ModelQueue model{capacity};
    for (std::uint32_t i = 0; i < 4000; ++i) {
      ASSERT_EQ(queue.empty(), model.size == 0);
      // It fills and empties by turns, and one line is much the busiest.
      if (queue.empty() || random.chance(i / 500 % 2 == 0 ? 0.8 : 0.2)) {
        const std::size_t line = random.chance(0.5) ? 63 : random.below(FairQueue::kLines);
        ASSERT_EQ(queue.push(line, host(i), kStart + i * 1ms, bytes_for(i)), model.push(line, i));
        continue;
      }
      const FairQueue::Item& item = queue.pop();
      const auto [line, value] = model.pop();
      ASSERT_EQ(item.line, line);
      ASSERT_EQ(item.to, host(value));
      ASSERT_EQ(item.queued, kStart + value * 1ms);
      ASSERT_EQ(to_bytes(ByteView{item.bytes}.first(item.size)), bytes_for(value));
    }
  }
}

class EgressTest : public testing::Test {
 protected:
  // A thousand datagrams a second, with their Ethernet, IPv4 and UDP headers.
  static constexpr double kCap = 1000.0 * 8 * (kDatagramSize + 42);

  // Each datagram goes to the host with its line's number, and holds the time at which it came.
  void offer(Egress& egress, std::uint32_t line, std::size_t count) {
    Datagram datagram{};
    std::memcpy(datagram.data(), &now, sizeof now);
    egress.begin(now, line);
    for (std::size_t i = 0; i < count; ++i) egress.send(host(line), datagram);
  }
  void collect() {
    for (const Sent& sent : socket.take()) {
      Instant came;
      std::memcpy(&came, sent.bytes.data(), sizeof came);
      ++passed[sent.to];
      longest_wait[sent.to] = std::max(longest_wait[sent.to], now - came);
    }
  }

  Instant now = kStart;
  Outbox socket;
  DropCounts drops;
  std::map<Endpoint, int> passed;
  std::map<Endpoint, Duration> longest_wait;
};

TEST_F(EgressTest, PassesEverythingAtOnceWithoutACap) {
  Egress egress{socket, 0, drops};
  offer(egress, 1, 3000);
  EXPECT_EQ(socket.sent.size(), 3000U);
  EXPECT_EQ(egress.poll(now), kNever);
}

TEST_F(EgressTest, QueuesUpToItsBoundWhileTheSocketIsBlocked) {
  Egress egress{socket, 0, drops};
  socket.blocked = true;
  offer(egress, 1, 10);
  offer(egress, 2, Egress::kMostQueued);
  now = egress.poll(now);
  ASSERT_EQ(now, kStart + 1ms);
  EXPECT_TRUE(socket.sent.empty());
  EXPECT_EQ(drops[Drop::kCongested], 10U);
  socket.blocked = false;
  EXPECT_EQ(egress.poll(now), kNever);
  collect();
  EXPECT_EQ(passed[host(1)], 10) << "the longest line pays";
  EXPECT_EQ(passed[host(2)], Egress::kMostQueued - 10);
}

TEST_F(EgressTest, PacesABurstAtTheCapByItsOwnDeadlines) {
  Egress egress{socket, kCap, drops};
  offer(egress, 1, 85);
  EXPECT_EQ(socket.sent.size(), 5U);
  int polls = 0;
  for (Instant next = egress.poll(now); next != kNever; next = egress.poll(now = next))
    ASSERT_LE(++polls, 80);
  EXPECT_EQ(socket.sent.size(), 85U);
  EXPECT_NEAR(seconds_of(now - kStart), 0.080, 0.001);
}

TEST_F(EgressTest, HoldsOneCapOverSeveralThreadsAndGivesEachItsTurn) {
  SharedCap cap;
  Egress flooded{socket, 20 * kCap, drops};
  Egress light{socket, 20 * kCap, drops};
  for (Egress* egress : {&flooded, &light}) egress->share_cap(cap);
  // The flooded one is always awake, and the other only when a timer can wake it.
  for (int tick = 0; tick < 10'000; ++tick, now += 100us) {
    offer(flooded, 1, 4);
    flooded.poll(now);
    if (tick % 10 == 0) {
      offer(light, 2, 5);
      light.poll(now);
    }
    collect();
  }
  EXPECT_NEAR(passed[host(1)] + passed[host(2)], 20'100, 100);
  EXPECT_NEAR(passed[host(2)], 5000, 20);
  EXPECT_LE(longest_wait[host(2)], 3ms);
}

TEST_F(EgressTest, ServesAShortQueueInOrderOfArrival) {
  Egress egress{socket, 0, drops};
  socket.blocked = true;
  const std::vector<std::uint32_t> lines{9, 9, 9, 2, 9, 5};
  for (const std::uint32_t line : lines) {
    offer(egress, line, 1);
    now += 1ms;
  }
  socket.blocked = false;
  egress.poll(now);
  ASSERT_EQ(socket.sent.size(), lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) EXPECT_EQ(socket.sent[i].to, host(lines[i]));
}

TEST_F(EgressTest, SharesTheCapFairlyAndSparesALightLink) {
  Egress egress{socket, kCap, drops};
  for (int ms = 0; ms < 3000; ++ms, now += 1ms) {
    offer(egress, 1, 5);
    offer(egress, 2, 1);
    offer(egress, 3, ms % 10 == 0 ? 1 : 0);
    egress.poll(now);
    collect();
  }
  EXPECT_EQ(passed[host(3)], 300);
  EXPECT_LE(longest_wait[host(3)], 160ms);
  EXPECT_NEAR(passed[host(1)] + passed[host(2)] + passed[host(3)], 3000, 6);
  EXPECT_NEAR(passed[host(1)], passed[host(2)], 0.25 * passed[host(1)]);
}

TEST_F(EgressTest, DropsEarlyFromAStandingQueueLongBeforeItIsFull) {
  Egress egress{socket, kCap, drops};
  for (int ms = 0; ms < 5000; ++ms, now += 1ms) {
    offer(egress, 1, ms % 4 == 0 ? 2 : 1);
    egress.poll(now);
    collect();
    if (longest_wait[host(1)] < 150ms) ASSERT_EQ(drops[Drop::kCongested], 0U);
  }
  EXPECT_NEAR(passed[host(1)], 5000, 6);
  EXPECT_GT(drops[Drop::kCongested], 800U);
  EXPECT_LT(longest_wait[host(1)], 250ms);
}

TEST_F(EgressTest, SendsNothingThatHasWaitedHalfASecond) {
  Egress egress{socket, 0, drops};
  socket.blocked = true;
  offer(egress, 1, 10);
  socket.blocked = false;
  EXPECT_EQ(egress.poll(now + 500ms), kNever);
  EXPECT_TRUE(socket.sent.empty());
  EXPECT_EQ(drops[Drop::kCongested], 10U);
}

}  // namespace
}  // namespace spindrift
