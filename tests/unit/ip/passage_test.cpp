// Packets on their whole way from a client's interface, through a session, to an exit's or a service's.
#include <gtest/gtest.h>

#include "core/base/user_error.hpp"
#include "core/session/session.hpp"
#include "relay/exit/packet_router.hpp"
#include "tests/unit/ip/packets.hpp"
#include "tests/unit/session/raw_peer.hpp"

namespace spindrift::test {
namespace {
using Kind = Segment::Kind;

constexpr unsigned kAnswer = kTcpSyn | kTcpAck;
constexpr SessionId kSession{1};

Bytes offer(unsigned mss) { return Writer{}.u8(2).u8(4).u16(mss).u32(0x01030307).finish(); }
IpAddress parsed(const char* text) { return IpAddress::parse(text).value(); }

struct Written {
  [[nodiscard]] IpPacket packet() const { return parse_ip(bytes).value(); }
  [[nodiscard]] TcpHeader header() const { return parse_tcp_header(packet().segment.bytes).value(); }

  Bytes bytes;
  std::uint16_t segment_size = 0;
};

struct Kernel {
  PacketWriter writer() {
    return [this](ByteView packet, std::uint16_t segment_size) {
      got.push_back(
          {segment_size != 0 ? with_checksum_finished(to_bytes(packet)) : to_bytes(packet), segment_size});
      EXPECT_TRUE(checksums_hold(got.back().bytes));
    };
  }
  Written only() {
    EXPECT_EQ(got.size(), 1U);
    return std::exchange(got, {}).at(0);
  }

  std::vector<Written> got;
};

// Alice's gateway and her session. What is at its far end is left open.
class TcpPassage : public testing::TestWithParam<bool> {
 protected:
  virtual void arrive(ByteView carried) = 0;
  virtual void tick() {}

  void run(Duration time = 1s) {
    for (const Instant end = now + time; now < end; now += 10ms) {
      if (now >= near.needs_introduction_at()) near.introduce(now, far_node.tail(now));
      near.poll(now);
      for (MockCarrier::Sent& cell : std::exchange(outward.sent, {})) {
        if (far) {
          far->receive(now, cell.payload, 0);
        } else {
          far.emplace(now, far_node.context, homeward,
                      Opening::read(cell.payload, cell.tail.payload_key, key).value(),
                      [this](ByteView carried) { arrive(carried); });
        }
      }
      tick();
      if (far) far->poll(now);
      for (MockCarrier::Sent& cell : std::exchange(homeward.sent, {})) near.receive(now, cell.payload, 0);
    }
  }
  void send(const IpAddress& to, unsigned protocol, const Bytes& payload) {
    gateway.set_time(now);
    gateway.to_session(parse_ip(ip(alice, to, protocol, payload)).value(), flows, near.transport());
    run();
  }

  const bool ipv6 = GetParam();
  const unsigned icmp_number = ipv6 ? 58 : 1;
  const IpAddress alice = host(ipv6, 1);
  const IpAddress server = parsed(ipv6 ? "2a00::1" : "1.2.3.4");
  Instant now = kStart;
  Node node{1};
  Node far_node{2};
  MockCarrier outward{node};
  MockCarrier homeward{far_node};
  DhKeyPair key = DhKeyPair::generate(far_node.random);
  Kernel home;
  Kernel abroad;
  Gateway gateway{node.context, home.writer()};
  FlowTable flows;
  Session near{node.context, outward, key.public_key, [this](ByteView carried) {
                 gateway.from_session(carried, flows, near.transport(), [&](bool, const Flow& flow) {
                   return Gateway::Addresses{flows.has_far_addresses() ? flow.far : server, flow.local};
                 });
               }};
  std::optional<Session> far;
};

class ToService : public TcpPassage {
 protected:
  void arrive(ByteView carried) override {
    host_gateway.from_session(carried, visits, far->transport(), [&](bool, const Flow&) {
      return Gateway::Addresses{visitor, server};
    });
  }
  void reply(const Bytes& segment) {
    host_gateway.to_session(parse_ip(ip(server, visitor, 6, segment)).value(), visits, far->transport());
    run();
  }
  std::uint32_t shown_for(std::uint32_t initial) {
    send(server, 6, tcp(5, 80, kTcpSyn));
    reply(tcp(80, 5, kAnswer, {}, {}, 500, initial, abroad.only().header().sequence + 1));
    const Written answer = home.only();
    EXPECT_EQ(answer.header().acknowledgement, 1001U);
    return answer.header().sequence;
  }

  const IpAddress visitor = host(ipv6, 9);
  Gateway host_gateway{far_node.context, abroad.writer()};
  FlowTable visits{PortPolicy{.tcp = {80}}};
};
INSTANTIATE_TEST_SUITE_P(Families, ToService, testing::Bool());

TEST_P(ToService, ReusingPortsReadsNoClock) {
  std::set<std::uint32_t> offsets;
  for (std::uint32_t clock = 7000; clock < 7010; ++clock) {
    const std::uint32_t shown = shown_for(clock);
    EXPECT_EQ(shown_for(clock), shown);  // Sent again.
    offsets.insert(shown - clock);
  }
  EXPECT_EQ(offsets.size(), 10U);
  // The port closes, and its reset, whose number is known, must not give the offset away.
  reply(tcp(80, 5, kTcpReset | kTcpAck, {}, {}, 0, 0));
  EXPECT_EQ(home.only().header().sequence, 0U);
}

TEST_P(ToService, AcknowledgementsAndSackComeBackTrue) {
  const std::uint32_t shown = shown_for(7000);
  const auto sack = [](std::uint32_t base) {
    return Writer{}.u32(0x0101050a).u32(base + 20).u32(base + 30).finish();
  };
  send(server, 6, tcp(5, 80, kTcpAck, sack(shown), {}, 500, 1001, shown + 10));
  const Written ack = abroad.only();
  EXPECT_EQ(ack.header().acknowledgement, 7010U);
  EXPECT_EQ(to_bytes(ack.header().options), sack(7000));
}

TEST_P(ToService, AConnectionThatTheServiceForgotIsReset) {
  const std::uint32_t shown = shown_for(7000);
  visits = FlowTable{PortPolicy{.tcp = {80}}};
  send(server, 6, tcp(5, 80, kTcpAck, {}, {1}, 500, 1001, shown + 1));
  const Written reset = home.only();
  EXPECT_EQ(reset.header().flags, kTcpReset);
  EXPECT_EQ(reset.header().sequence, shown + 1);
  EXPECT_TRUE(abroad.got.empty());
}

TEST_P(ToService, AFarAddressIsRefused) {
  flows = FlowTable::to_exit();
  send(server, 6, tcp(5, 80, kTcpSyn));
  EXPECT_TRUE(abroad.got.empty());
  EXPECT_EQ(far_node.context.drops[Drop::kBadPacket], 1U);
}

class ToExit : public TcpPassage {
 protected:
  ToExit() { flows = FlowTable::to_exit(); }

  void arrive(ByteView carried) override { router.from_client(now, kSession, carried, far->transport()); }
  void tick() override { router.poll(now); }
  void reply(const IpAddress& from, unsigned protocol, const Bytes& payload, Duration wait = 1s) {
    router.from_interface(now, ip(from, inner, protocol, payload));
    router.flush();
    run(wait);
  }
  void connect(unsigned alices_mss = 1460, unsigned servers_mss = 1460) {
    send(server, 6, tcp(5, 80, kTcpSyn, offer(alices_mss), {}, 44 * alices_mss));
    syn = abroad.only();
    reply(server, 6, tcp(80, 5, kAnswer, offer(servers_mss), {}, 60000, 1999, syn.header().sequence + 1));
    EXPECT_EQ(home.only().header().acknowledgement, 1001U);
  }
  static Bytes data_of(const std::vector<Written>& all) {
    Bytes data;
    for (const Written& each : all) append(data, each.header().data);
    return data;
  }

  const IpAddress own = parsed(ipv6 ? "2a00::9" : "1.2.3.9");
  const IpAddress stranger = parsed(ipv6 ? "2a00::2" : "1.2.3.5");
  const InnerRanges ranges{{}, far_node.random};
  const IpAddress inner = ranges.address_of(InnerRanges::kFirstClient, ipv6);
  Instant paid_until = kLongAgo;
  PacketRouter router{far_node.context,
                      {.ranges = ranges,
                       .policy = {.packets = true, .rules = {{ranges.range(ipv6), true}}},
                       .is_own_address = [this](const IpAddress& address) { return address == own; },
                       .transport_of = [this](SessionId) { return &far->transport(); },
                       .spend =
                           [this](Instant at, std::size_t bytes) {  // 800 kbit/s.
                             if (paid_until > at) return paid_until;
                             paid_until = at + 10us * static_cast<int>(bytes);
                             return at;
                           },
                       .write = abroad.writer()}};
  Written syn;
};
INSTANTIATE_TEST_SUITE_P(Families, ToExit, testing::Bool());

TEST_P(ToExit, TheSynShowsNothingOfAlice) {
  connect(1111);
  EXPECT_EQ(syn.packet().source, inner);
  EXPECT_EQ(syn.packet().destination, server);
  EXPECT_NE(syn.header().sequence, 1000U);
  EXPECT_EQ(syn.header().window, 64240);
  EXPECT_EQ(syn_options_of(syn.header()).segment_size, ipv6 ? 1440 : 1460);
}

TEST_P(ToExit, LongSegmentsCrossInPiecesAndAreSplitForTheReceiver) {
  connect(1111, 1300);
  Bytes data(60'000);
  node.random.fill(data);
  reply(server, 6, tcp(80, 5, kTcpAck | kTcpFin, {}, data, 500, 2000));
  ASSERT_EQ(home.got.size(), 4U);
  EXPECT_EQ(data_of(home.got), data);
  EXPECT_EQ(home.got[2].header().flags, kTcpAck);
  EXPECT_EQ(home.got[3].header().flags, kTcpAck | kTcpFin);
  EXPECT_EQ(home.got[3].header().sequence, 50'000U);
  EXPECT_EQ(home.got[3].segment_size, 1111);
  send(server, 6, tcp(5, 80, kTcpAck, {}, data, 500, 1001));
  EXPECT_EQ(data_of(abroad.got), data);
  EXPECT_EQ(abroad.got.at(1).header().sequence, syn.header().sequence + 16'001);
  EXPECT_EQ(abroad.got.at(1).segment_size, 1300);
}

TEST_P(ToExit, ARoutersTooBigShrinksWhatFollows) {
  connect();
  Bytes error = icmp(ipv6 ? 2 : 3, ipv6 ? 0 : 4, 0, syn.bytes);
  SpanWriter{MutableBytes{error}.subspan(6)}.u16(1300);
  reply(stranger, icmp_number, error);
  EXPECT_TRUE(home.got.empty());
  send(server, 6, tcp(5, 80, kTcpAck, {}, Bytes(5000)));
  EXPECT_EQ(abroad.only().segment_size, ipv6 ? 1240 : 1260);
}

TEST_P(ToExit, AConnectionFromBeforeIsResetAtHome) {
  send(server, 6, tcp(5, 80, kTcpAck, {}, {1}));
  const Written reset = home.only();
  EXPECT_EQ(reset.packet().source, server);
  EXPECT_EQ(reset.header().flags, kTcpReset);
  EXPECT_EQ(reset.header().sequence, 2000U);
  EXPECT_EQ(router.counters().clients, 0U);
}

TEST_P(ToExit, OnlyTheContactedPeerMayReply) {
  send(server, 17, udp(5, 53));
  reply(stranger, 17, udp(53, 5));
  reply(server, 17, udp(54, 5));
  reply(server, 6, tcp(53, 5, kTcpSyn));
  EXPECT_EQ(far_node.context.drops[Drop::kFiltered], 3U);
  reply(ranges.address_of(9, ipv6), 17, udp(53, 5));
  EXPECT_EQ(far_node.context.drops[Drop::kSpoofed], 1U);
  // Nor may an exit make one up.
  const Bytes forged = udp(53, 5);
  Segment segment = parse_segment(ipv6, Protocol::kUdp, forged).value();
  far->transport().send_unordered(now, 1, carry(segment));
  segment.far = stranger;
  far->transport().send_unordered(now, 1, carry(segment));
  reply(server, 17, udp(53, 5));
  const Written got = home.only();
  EXPECT_EQ(got.packet().source, server);
  EXPECT_EQ(got.packet().segment.kind, Kind::kDatagram);
  EXPECT_EQ(node.context.drops[Drop::kBadPacket] + node.context.drops[Drop::kFiltered], 2U);
}

TEST_P(ToExit, RefusalsQuoteWhatAliceSent) {
  Bytes echo = icmp(ipv6 ? 128 : 8, 0, 77);
  echo[7] = 3;
  const auto expect_refused = [&](const IpAddress& to, unsigned protocol, const Bytes& payload) {
    send(to, protocol, payload);
    const Written error = home.only();
    EXPECT_EQ(error.packet().segment.code, ipv6 ? 1 : 13);
    const Written quoted{to_bytes(ByteView{error.bytes}.subspan(ip_header_size(ipv6) + 8))};
    EXPECT_EQ(quoted.packet().destination, to);
    const Segment sent = parse_ip(ip(alice, to, protocol, payload)).value().segment;
    EXPECT_EQ(quoted.packet().segment.source_port, sent.source_port);
    // TCP's sequence number, UDP's length, or an echo's identifier and number.
    EXPECT_TRUE(std::ranges::equal(quoted.packet().segment.bytes.subspan(4, protocol == 17 ? 2 : 4),
                                   ByteView{payload}.subspan(4, protocol == 17 ? 2 : 4)));
  };
  expect_refused(server, 6, tcp(5, 25, kTcpSyn));
  for (const IpAddress& to :
       {own, host(ipv6, 7), ranges.address_of(4, ipv6), parsed(ipv6 ? "::1" : "127.0.0.1")}) {
    expect_refused(to, 6, tcp(5, 80, kTcpSyn));
    expect_refused(to, 17, udp(5, 80));
    expect_refused(to, icmp_number, echo);
  }
  EXPECT_TRUE(abroad.got.empty());
  EXPECT_EQ(far_node.context.drops[Drop::kProhibited], 13U);
}

TEST_P(ToExit, ARoutersUnreachableNamesTheServerAndAlicesOwnNumber) {
  send(server, 6, tcp(5, 80, kTcpSyn));
  reply(stranger, icmp_number, icmp(ipv6 ? 1 : 3, 0, 0, abroad.only().bytes));
  const Written quoted{to_bytes(ByteView{home.only().bytes}.subspan(ip_header_size(ipv6) + 8))};
  EXPECT_EQ(quoted.packet().destination, server);
  EXPECT_EQ(quoted.header().sequence, 1000U);
}

TEST_P(ToExit, ANewPolicyResetsWhatItRefuses) {
  connect();
  router.set_policy({.packets = true, .tcp = false});
  send(server, 6, tcp(5, 80, kTcpAck, {}, {1}));
  EXPECT_EQ(home.only().packet().segment.kind, Kind::kReset);
  EXPECT_TRUE(abroad.got.empty());
}

TEST_P(ToExit, ANewPolicyJudgesWhatWaitsForTheCap) {
  connect();
  router.set_policy({.packets = true, .kbit_per_second = 800});
  paid_until = now + 3s;
  send(server, 17, udp(5, 53));
  router.set_policy({.packets = true, .udp = false, .kbit_per_second = 800});
  run(3s);
  EXPECT_EQ(home.only().packet().segment.kind, Kind::kUnreachable);
  EXPECT_TRUE(abroad.got.empty());
}

TEST_P(ToExit, AClientThatLeavesLeavesNothingToInherit) {
  connect();
  const Bytes datagram = udp(5, 53);
  Segment segment = parse_segment(ipv6, Protocol::kUdp, datagram).value();
  segment.far = server;
  const auto visit = [&] {
    router.from_client(now, SessionId{2}, carry(segment), far->transport());
    router.on_left(SessionId{2});
    return abroad.only().packet().source;
  };
  // Someone uses up all the other addresses while alice is still there.
  for (unsigned i = InnerRanges::kFirstClient; i < InnerRanges::kLastClient && !ipv6; ++i) visit();
  router.on_left(kSession);
  const Written reset = abroad.only();
  EXPECT_EQ(reset.packet().source, inner);
  EXPECT_EQ(reset.packet().destination, server);
  EXPECT_EQ(reset.header().flags, kTcpReset);
  EXPECT_EQ(reset.header().sequence, syn.header().sequence + 1);
  EXPECT_NE(visit(), inner);
}

TEST_P(ToExit, TheCapDelaysTcpAndNarrowsItsWindowButDropsUdp) {
  connect();
  send(server, 17, udp(5, 53));
  abroad.got.clear();
  router.set_policy({.packets = true, .kbit_per_second = 800});
  send(server, 6, tcp(5, 80, kTcpAck));
  EXPECT_LT(abroad.only().header().window << 7U, 40'000);
  for (std::uint32_t i = 0; i < 30; ++i)
    reply(server, 6, tcp(80, 5, kTcpAck, {}, Bytes(10'000), 60000, i * 10'000), 0s);
  reply(server, 17, udp(53, 5));
  EXPECT_EQ(far_node.context.drops[Drop::kRateLimited], 1U);
  EXPECT_LE(data_of(home.got).size(), 110'000U);
  EXPECT_EQ(home.got.back().header().window << 7U, 4096);
  run(3s);
  EXPECT_EQ(data_of(home.got).size(), 300'000U);
  EXPECT_EQ(router.deadline(), kNever);
}

TEST_P(ToExit, FlowsAreBoundedForEachClientAndForAll) {
  send(server, 17, udp(5, 53));
  const auto open = [&](unsigned session, unsigned count) {
    for (unsigned port = 1; port <= count; ++port) {
      const Bytes datagram = udp(port, 53);
      Segment segment = parse_segment(ipv6, Protocol::kUdp, datagram).value();
      segment.far = server;
      router.from_client(now, SessionId{session}, carry(segment), far->transport());
    }
    return std::exchange(abroad.got, {}).size();
  };
  abroad.got.clear();
  EXPECT_EQ(open(2, 4100), 4000U);
  if (ipv6) return;  // The rest takes a while.
  for (unsigned session = 3; session < 40; ++session) open(session, 4000);
  const std::size_t before = router.counters().flows;
  EXPECT_EQ(open(40, 4000), 4000U);
  EXPECT_EQ(router.counters().flows - before, PacketRouter::kPlentyOfFlows / 40);
  for (unsigned session = 1; session <= 40; ++session) router.on_left(SessionId{session});
  EXPECT_EQ(router.counters().flows + router.counters().clients, 0U);
}

TEST(InnerRanges, AvoidTheMachinesRoutes) {
  ChaChaRandom random{1};
  std::vector routes{IpPrefix::parse("198.18.0.0/15").value(), IpPrefix::parse("10.0.0.0/8").value()};
  EXPECT_EQ(InnerRanges(routes, random).range(false).to_string(), "172.31.0.0/16");
  routes.push_back(IpPrefix::parse("172.16.0.0/12").value());
  EXPECT_THROW(InnerRanges(routes, random), UserError);
}

}  // namespace
}  // namespace spindrift::test
