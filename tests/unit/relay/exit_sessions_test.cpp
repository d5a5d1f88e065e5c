#include "relay/exit_sessions.hpp"

#include "core/cell/builder.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

Context known_time(Random& random) {
  Context context{random};
  context.clock.set(kStart, kNoon);
  return context;
}

// An exit whose clients are 20 ms away, and whose tails all lead to one neighbour, which the test plays.
class ExitSessionsTest : public testing::Test, public ExitSessions::Host, public DatagramSink {
 protected:
  static constexpr Duration kOneWay = 20ms;

  struct Caller final : Carrier {
    explicit Caller(ExitSessionsTest& test)
        : test{test}, session{test.context, *this, test.identity.noise.public_key, [this](ByteView packet) {
                                bytes += packet.size();
                              }} {}

    [[nodiscard]] Kind kind() const override { return Kind::kToPublic; }
    [[nodiscard]] bool ready() const override { return true; }
    std::optional<Tail> deliver_tail(Instant) override {
      const Hop hop{test.forwarder.descriptor()->id, &test.slot_key, step_at(test.wall()) + 3};
      return build_deliver_tail(hop, Role::kExit, test.random);
    }
    std::optional<Tail> issue_tail(Instant, Lifetime lifetime) override {
      Tail tail{test.neighbour->id, draw_expiry(test.wall(), lifetime, test.random),
                PayloadKey::generate(test.random)};
      test.random.fill(tail.header);
      test.issued.emplace(to_bytes(tail.header), std::pair{this, tail.payload_key});
      return tail;
    }
    BranchIndex send(Instant, const Tail& tail, const Payload& payload) override {
      Datagram cell{};
      build_cell({}, tail, payload, test.random, CellView{cell});
      EXPECT_TRUE(test.links.apply({{}, test.forwarder.descriptor()}, test.wall(), CellView{cell}));
      test.after_trip([&test = test, cell]() mutable {
        test.forwarder.receive(test.now, std::array{Received{host(2), cell}});
      });
      return 0;
    }

    ExitSessionsTest& test;
    Session session;
    Conduits conduits{session};
    std::size_t bytes = 0;
    bool asleep = false;
  };

  ExitSessionsTest() { forwarder.set_relays(table_of({neighbour, forwarder.descriptor()})); }
  ~ExitSessionsTest() override { exit.reset(); }

  void on_errand(Instant, SessionId client, const Errand&, std::unique_ptr<Conduit> conduit) override {
    last_client = client;
    conduit->answer({});
  }
  void on_packet(Instant, SessionId, ByteView packet) override { uploaded += packet.size(); }
  void on_left(SessionId) override { ++departures; }

  void send(const Endpoint&, ByteView datagram) override {
    Datagram bytes{};
    copy_bytes(datagram, bytes);
    const CellView cell{bytes};
    ASSERT_TRUE(links.remove({{}, forwarder.descriptor()}, wall(), cell));
    const auto [caller, key] = issued.extract(to_bytes(cell.header())).mapped();
    after_trip([this, caller = caller, payload = open_payload(key, cell)]() mutable {
      if (!caller->asleep) caller->session.receive(now, payload, 0);
    });
  }

  [[nodiscard]] WallTime wall() const { return context.clock.at(now); }
  void after_trip(std::function<void()> arrival) { flying.emplace_back(now + kOneWay, std::move(arrival)); }

  void pass(Duration time) {
    for (const Instant end = now + time; now < end;) {
      for (; !flying.empty() && flying.front().first <= now; flying.pop_front()) flying.front().second();
      Instant next = std::min(end, forwarder.poll(now));
      next = std::min(next, exit->poll(now));
      for (Caller& caller : callers) {
        if (caller.asleep) continue;
        Session& session = caller.session;
        if (now >= session.needs_introduction_at()) session.introduce(now, caller.deliver_tail(now).value());
        next =
            std::min({next, caller.conduits.poll(now), session.poll(now), session.needs_introduction_at()});
      }
      now = std::max(now + 1ms, flying.empty() ? next : std::min(next, flying.front().first));
    }
  }

  bool answers(Caller& caller, Errand::Kind kind = Errand::Kind::kCheck, Duration within = 1s) {
    const auto ok = std::make_shared<bool>(false);
    caller.conduits.ask(now, {.kind = kind, .query = {1}}, [ok](const ErrandAnswer& answer, auto) {
      *ok = answer.status == ErrandAnswer::Status::kOk;
    });
    pass(within);
    return *ok;
  }

  ChaChaRandom random{1};
  Instant now = kStart;
  Context context = known_time(random);
  Identity identity = identity_from(1);
  Network network = network_of(1);
  OnionKeys neighbour_keys{kNoon, random};
  Descriptor::Ptr neighbour = Descriptor::sign(identity_from(2), {host(2)}, neighbour_keys.schedule(), kNoon);
  RelayLinks links{neighbour_keys};
  Forwarder forwarder{
      now, context, identity, network, {.addresses = {host(1)}, .exit = ExitPolicy{.name = "a"}}, *this};
  SlotKey slot_key = SlotKey::generate(forwarder.descriptor()->onion.current(kNoon), random).value();
  std::optional<ExitSessions> exit{std::in_place, context, identity.noise, forwarder, *this, 2};
  std::map<Bytes, std::pair<Caller*, PayloadKey>> issued;
  std::deque<std::pair<Instant, std::function<void()>>> flying;
  std::deque<Caller> callers;
  SessionId last_client{};
  std::size_t uploaded = 0;
  int departures = 0;
};

TEST_F(ExitSessionsTest, PublishesThePolicyAndItsChanges) {
  const Descriptor::Ptr first = forwarder.descriptor();
  EXPECT_EQ(first->exit->name, "a");
  forwarder.reconfigure(now, {.addresses = {host(1)}, .exit = ExitPolicy{.name = "b"}});
  EXPECT_EQ(forwarder.descriptor()->exit->name, "b");
  EXPECT_GT(forwarder.descriptor()->published, first->published);
  forwarder.reconfigure(now, {.addresses = {host(1)}});
  EXPECT_FALSE(forwarder.descriptor()->exit);
}

TEST_F(ExitSessionsTest, ARelayThatIsNoExitRefusesTheRole) {
  forwarder.serve_exit(nullptr);
  forwarder.serve_directory([](Instant, const PayloadKey&, CellView) { FAIL(); });
  EXPECT_FALSE(answers(callers.emplace_back(*this)));
  EXPECT_GT(context.drops[Drop::kBadCommand], 0U);
}

TEST_F(ExitSessionsTest, HoldsTailsForAReplyBeforeItHasOne) {
  Caller& caller = callers.emplace_back(*this);
  ASSERT_TRUE(answers(caller));
  exit->transport_of(last_client)->send_ordered(1, Bytes(16'000));
  pass(2 * kOneWay - 1ms);
  EXPECT_EQ(caller.bytes, 16'000U);
}

TEST_F(ExitSessionsTest, CarriesBulkEachWayWithoutWaitingForTails) {
  Caller& caller = callers.emplace_back(*this);
  ASSERT_TRUE(answers(caller));
  constexpr std::size_t kPackets = 250;
  for (std::size_t i = 0; i < kPackets; ++i) exit->transport_of(last_client)->send_ordered(1, Bytes(16'000));
  pass(30 * kOneWay);
  EXPECT_EQ(caller.bytes, kPackets * 16'000);
  for (std::size_t i = 0; i < kPackets; ++i) caller.session.transport().send_ordered(1, Bytes(16'000));
  pass(30 * kOneWay);
  EXPECT_EQ(uploaded, kPackets * 16'000);
}

TEST_F(ExitSessionsTest, ResumesASessionAfterASleepAndStartsAfreshAfterALongOne) {
  Caller& caller = callers.emplace_back(*this);
  ASSERT_TRUE(answers(caller));
  for (const Duration sleep : {Duration{10min}, ExitSessions::kPatience + 1min}) {
    caller.asleep = true;
    pass(sleep);
    caller.asleep = false;
    const SessionId before = last_client;
    caller.session.introduce(now, caller.deliver_tail(now).value());
    EXPECT_TRUE(answers(caller, Errand::Kind::kCheck, 5s));
    const bool kept = sleep < ExitSessions::kPatience;
    EXPECT_EQ(last_client == before, kept);
    EXPECT_EQ(caller.session.restarts(), kept ? 0U : 1U);
    EXPECT_EQ(exit->size(), 1U);
  }
}

TEST_F(ExitSessionsTest, WhenFullTheIdlestGivesWayAndChecksAreNoUse) {
  Caller& busy = callers.emplace_back(*this);
  Caller& idle = callers.emplace_back(*this);
  ASSERT_TRUE(answers(busy) && answers(idle));
  Caller& late = callers.emplace_back(*this);
  EXPECT_FALSE(answers(late));
  EXPECT_GT(context.drops[Drop::kOverLimit], 0U);
  late.asleep = true;
  pass(ExitSessions::kIdleBeforeEviction);
  ASSERT_TRUE(answers(busy, Errand::Kind::kResolve) && answers(idle));
  late.asleep = false;
  EXPECT_TRUE(answers(late));
  EXPECT_TRUE(idle.session.transport().closed());
  EXPECT_FALSE(busy.session.transport().closed());
}

TEST_F(ExitSessionsTest, ClosingTellsEveryClientAndAdmitsNoneUntilItReopens) {
  Caller& caller = callers.emplace_back(*this);
  ASSERT_TRUE(answers(caller));
  exit->close(now);
  pass(2 * kOneWay);
  EXPECT_TRUE(caller.session.transport().closed());
  EXPECT_EQ(departures, 1);
  caller.asleep = true;
  Caller& next = callers.emplace_back(*this);
  EXPECT_FALSE(answers(next));
  exit->reopen();
  EXPECT_TRUE(answers(next, Errand::Kind::kCheck, 3s));
}

}  // namespace
}  // namespace spindrift
