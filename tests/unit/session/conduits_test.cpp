#include "core/session/conduits.hpp"

#include "tests/unit/session/wire.hpp"

namespace spindrift::test {
namespace {
using ErrandStatus = ErrandAnswer::Status;

// Alice asks and Bob serves, over a path with a round trip of 300 ms.
class Errands : public testing::Test {
 protected:
  static constexpr Duration kOneWay = 150ms;

  struct Outcome {
    std::optional<ErrandAnswer> answer;
    std::unique_ptr<Conduit> conduit;
  };
  struct Flying {
    Instant due;
    MockCarrier::Sent cell;
  };

  void run(Duration time) {
    for (const Instant end = now + time; now < end; now += 10ms) {
      if (now >= alice.needs_introduction_at()) alice.introduce(now, bob_node.tail(now));
      if (asker) asker->poll(now);
      alice.poll(now);
      if (server) server->poll(now);
      if (bob) bob->poll(now);
      carry(to_bob, for_bob, [this](MockCarrier::Sent& cell) { reach_bob(cell); });
      carry(to_alice, for_alice, [this](MockCarrier::Sent& cell) { alice.receive(now, cell.payload, 0); });
    }
  }

  void carry(MockCarrier& from, std::deque<Flying>& path,
             const std::function<void(MockCarrier::Sent&)>& arrive) {
    for (const MockCarrier::Sent& cell : std::exchange(from.sent, {})) {
      if (!alice_node.random.chance(loss)) path.push_back({now + kOneWay, cell});
    }
    for (; !path.empty() && path.front().due <= now; path.pop_front()) arrive(path.front().cell);
  }

  void reach_bob(MockCarrier::Sent& cell) {
    const std::optional<Opening> opening = Opening::read(cell.payload, cell.tail.payload_key, bob_key);
    if (!opening) {
      if (bob) bob->receive(now, cell.payload, 0);
    } else if (bob && bob->is_resumed_by(*opening)) {
      bob->resume(now, *opening);
    } else {
      server.reset();
      server.emplace(bob.emplace(now, bob_node.context, to_alice, *opening, nullptr));
      server->serve([this](const Errand& errand, std::unique_ptr<Conduit> conduit) {
        heard.push_back(errand);
        if (reply) conduit->answer(*reply);
        if (!reply || (errand.kind == Errand::Kind::kConnect && reply->status == ErrandStatus::kOk))
          served[errand.port] = std::move(conduit);
      });
    }
  }

  Outcome& ask(const Errand& errand) {
    Outcome& outcome = outcomes.emplace_back();
    asker->ask(now, errand, [&outcome](ErrandAnswer answer, std::unique_ptr<Conduit> conduit) {
      EXPECT_FALSE(outcome.answer);
      outcome = {std::move(answer), std::move(conduit)};
    });
    return outcome;
  }
  Outcome& connect(std::uint16_t port) { return ask({.host = "web.example", .port = port}); }

  // Writes `size` bytes that count up, as fast as they are taken, and then ends.
  static void pour(Conduit& conduit, std::size_t size) {
    conduit.on_ready([&conduit, size, at = std::size_t{0}]() mutable {
      while (const std::size_t room = std::min(conduit.room(), size - at)) {
        Bytes bytes(room);
        for (std::size_t i = (251 - at % 251) % 251; i < room; i += 251) bytes[i] = (at + i) / 251 % 256;
        at += room;
        conduit.write(std::move(bytes));
      }
      if (at == size) conduit.end_output();
    });
  }
  struct Drained {
    std::size_t size = 0;
    bool ended = false;
  };
  // Checks what pour() writes, and stops reading after about `most` bytes.
  Drained& drain(Conduit& conduit, std::size_t most = SIZE_MAX) {
    Drained& got = drained.emplace_back();
    conduit.on_ready([&conduit, &got, most] {
      while (got.size < most) {
        const Conduit::Input input = conduit.read();
        for (std::size_t i = (251 - got.size % 251) % 251; i < input.bytes.size(); i += 251)
          ASSERT_EQ(input.bytes[i], (got.size + i) / 251 % 256);
        got = {got.size + input.bytes.size(), input.ended};
        if (input.bytes.empty()) return;
      }
    });
    return got;
  }

  Instant now = kStart;
  double loss = 0;
  Node alice_node{1};
  Node bob_node{2};
  MockCarrier to_bob{alice_node};
  MockCarrier to_alice{bob_node};
  std::deque<Flying> for_bob;
  std::deque<Flying> for_alice;
  DhKeyPair bob_key = DhKeyPair::generate(bob_node.random);
  std::optional<ErrandAnswer> reply = ErrandAnswer{};
  std::vector<Errand> heard;
  std::deque<Drained> drained;
  std::deque<Outcome> outcomes;
  std::map<std::uint16_t, std::unique_ptr<Conduit>> served;
  Session alice{alice_node.context, to_bob, bob_key.public_key, nullptr};
  std::optional<Session> bob;
  std::optional<Conduits> asker{alice};
  std::optional<Conduits> server;
};

TEST(Errand, RefusesWhatIsNotAHostAPortOrAKind) {
  EXPECT_EQ(Errand::parse(Errand{.host = "fd00::1", .port = 80}.encode()).value().host, "fd00::1");
  EXPECT_FALSE(Errand::parse(Errand{.host = "a b", .port = 80}.encode()));
  EXPECT_FALSE(Errand::parse(Errand{.host = std::string(254, 'a'), .port = 80}.encode()));
  EXPECT_FALSE(Errand::parse(Errand{.host = "a"}.encode()));
  EXPECT_FALSE(Errand::parse(Bytes{9}));
  EXPECT_FALSE(Errand::parse({}));
  // A peer cannot pass its answer off as one of this machine's.
  const Bytes local{static_cast<std::uint8_t>(ErrandStatus::kNoExit), 0, 0};
  EXPECT_EQ(ErrandAnswer::parse(local).value().status, ErrandStatus::kUnreachable);
}

TEST_F(Errands, CarryEachDirectionToItsOwnEndDespiteLoss) {
  loss = 0.05;
  Outcome& outcome = connect(80);
  run(10s);
  ASSERT_TRUE(outcome.conduit);
  EXPECT_EQ(heard.at(0).host, "web.example");
  pour(*outcome.conduit, 200'000);
  const Drained& up = drain(*served[80]);
  run(20s);
  EXPECT_TRUE(up.ended && up.size == 200'000);

  pour(*served[80], 300'000);
  const Drained& down = drain(*outcome.conduit);
  run(20s);
  EXPECT_TRUE(down.ended && down.size == 300'000);
  outcome.conduit.reset();
  run(2s);
  EXPECT_FALSE(served[80]->is_cut());
  served.clear();
  EXPECT_EQ(asker->size() + server->size(), 0U);
}

TEST_F(Errands, DeliverAllThoughTheyFinishBetweenAnArrivalAndThePoll) {
  Outcome& outcome = connect(80);
  run(2s);
  outcome.conduit->end_output();
  while (!served[80]->read().ended) run(10ms);
  served[80]->write(Bytes(200));
  served[80]->end_output();
  served.clear();
  const Drained& down = drain(*outcome.conduit);
  run(2s);
  EXPECT_TRUE(down.ended && down.size == 200);
  EXPECT_FALSE(outcome.conduit->is_cut());
}

TEST_F(Errands, EndWithAnAnswerThatOpensNothing) {
  reply = ErrandAnswer{.reply = random_bytes(bob_node.random, ErrandAnswer::kMostReplyBytes)};
  const Outcome& resolved = ask({.kind = Errand::Kind::kResolve, .query = Bytes(40, 1)});
  run(5s);
  EXPECT_EQ(heard.at(0).query, Bytes(40, 1));
  EXPECT_TRUE(resolved.answer.value().reply == reply->reply);

  // More than can be open at once, so none may be left behind.
  reply = ErrandAnswer{ErrandStatus::kProhibited};
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 200; ++i) connect(25);
    run(3s);
    EXPECT_EQ(outcomes.back().answer.value().status, ErrandStatus::kProhibited);
    EXPECT_FALSE(outcomes.back().conduit);
  }
  EXPECT_EQ(asker->size() + server->size(), 0U);
}

TEST_F(Errands, FailWhenTooManyOrUnanswered) {
  reply.reset();
  for (std::size_t i = 0; i < Streams::kMostOpen; ++i) connect(1 + i);
  EXPECT_EQ(connect(80).answer.value().status, ErrandStatus::kBusy);
  run(Conduits::kPatience + 2s);
  EXPECT_EQ(outcomes.front().answer.value().status, ErrandStatus::kTimedOut);
  EXPECT_TRUE(served.at(1)->is_cut());
  EXPECT_EQ(asker->size() + server->size(), 0U);
}

TEST_F(Errands, AreRefusedIfMalformedTooLongOrNeverFinished) {
  asker.reset();
  Streams& streams = alice.transport().streams();
  Bytes unfinished(4000, 0x0f);
  unfinished[1] = 0xff;
  for (const Bytes& bytes : {Bytes{0, 1, 9}, Bytes{0xff, 0xff}, unfinished})
    ASSERT_TRUE(streams.write(streams.open().value(), bytes, false));
  run(3s);
  EXPECT_EQ(streams.read().value().bytes, (Bytes{0, 3, 1, 0, 0}));
  EXPECT_TRUE(streams.read().value().reset);
  EXPECT_FALSE(streams.read());
  run(Conduits::kPatience);
  EXPECT_EQ(server->size(), 0U);
  EXPECT_TRUE(heard.empty());
}

TEST_F(Errands, AreCutByThePeerOrByTheEndOfTheSession) {
  Outcome& dropped = connect(1);
  Outcome& orphan = connect(2);
  run(2s);
  served.erase(1);
  run(1s);
  EXPECT_TRUE(dropped.conduit->is_cut());
  EXPECT_FALSE(dropped.conduit->read().ended);
  ASSERT_FALSE(orphan.conduit->is_cut());

  const Outcome& waiting = connect(3);
  bool told = false;
  orphan.conduit->on_ready([&] { told = orphan.conduit->is_cut(); });
  asker.reset();
  EXPECT_TRUE(told);
  EXPECT_EQ(waiting.answer.value().status, ErrandStatus::kCut);
  orphan.conduit->write(Bytes{1});
  EXPECT_EQ(orphan.conduit->room(), 0U);
}

TEST_F(Errands, AreAskedAgainOfAPeerThatHasRestarted) {
  Outcome& before = connect(1);
  run(2s);
  server.reset();
  bob.reset();
  Outcome& after = connect(2);
  run(15s);
  EXPECT_TRUE(before.conduit->is_cut());
  ASSERT_TRUE(after.conduit);
  // Both had the first id of their session.
  before.conduit.reset();
  run(1s);
  EXPECT_FALSE(served.at(2)->is_cut());
}

TEST_F(Errands, KeepPaceWithTheSessionOnALongPath) {
  Outcome& outcome = connect(80);
  run(2s);
  pour(*outcome.conduit, 12'000'000);
  const Drained& up = drain(*served[80]);
  const Instant start = now;
  while (!up.ended && now < start + 60s) run(100ms);
  // With its first credit alone it would take two minutes.
  EXPECT_LT(seconds_of(now - start), 6);
}

TEST_F(Errands, GoOnBesideReadersThatHaveStalled) {
  constexpr std::uint16_t kStalled = 40;
  for (std::uint16_t port = 1; port <= kStalled + 1; ++port) connect(port);
  run(3s);
  for (std::uint16_t port = 1; port <= kStalled; ++port) {
    pour(*served[port], 100'000'000);
    drain(*outcomes[port - 1].conduit, 50'000);
  }
  run(8s);
  EXPECT_LT(alice_node.context.memory.used, 12'000'000U);
  EXPECT_EQ(bob->transport().streams().unsent(), 0U);

  pour(*served[kStalled + 1], 2'000'000);
  const Drained& live = drain(*outcomes.back().conduit);
  run(5s);
  EXPECT_TRUE(live.ended);
  EXPECT_EQ(alice_node.context.drops[Drop::kOverLimit], 0U);
}

}  // namespace
}  // namespace spindrift::test
