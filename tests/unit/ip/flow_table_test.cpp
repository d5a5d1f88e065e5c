#include "core/ip/flow_table.hpp"

#include <gtest/gtest.h>

#include "core/ip/redirects.hpp"
#include "tests/unit/ip/packets.hpp"

namespace spindrift::test {
namespace {

constexpr unsigned kSynAck = kTcpSyn | kTcpAck;
constexpr unsigned kCapacity = FlowTable::kCapacity;

Bytes scale(std::uint8_t shift) { return {1, 3, 3, shift}; }

class Flows : public testing::Test {
 protected:
  Flow* out(unsigned protocol, const Bytes& payload, unsigned from = 1) {
    return table.outbound(parse_ip(ip(host(false, from), host(false, 2), protocol, payload)).value(), now);
  }
  Flow* in(unsigned protocol, const Bytes& payload, bool ipv6 = false) {
    return table.inbound(parse_ip(ip(host(ipv6, 2), host(ipv6, 1), protocol, payload)).value().segment, now);
  }
  static Bytes no_port(unsigned asker, unsigned refuser, const Bytes& datagram) {
    return icmp(3, 3, 0, ip(host(false, asker), host(false, refuser), 17, datagram));
  }
  static unsigned clamped(const Flow* flow, unsigned flags, unsigned window, std::size_t most) {
    Bytes segment = tcp(80, 5, flags, {}, {1, 2, 3}, window);
    clamp_window(segment, flow->peer_window_scale, most);
    return parse_tcp_header(segment).value().window;
  }
  void connect(unsigned from, unsigned to) {
    out(6, tcp(from, to, kTcpSyn));
    in(6, tcp(to, from, kSynAck));
  }

  FlowTable table;
  Instant now{1h};
};

TEST_F(Flows, ANewPolicyEndsOnlyTheFlowsThatItLeavesOut) {
  table = FlowTable{{.tcp = {22, 80}, .udp = {80}, .ping = true}};
  EXPECT_TRUE(in(6, tcp(5, 22, kTcpSyn)) && in(6, tcp(5, 80, kTcpSyn)) && in(17, udp(5, 80)) &&
              in(1, icmp(8, 0, 5)));
  table.set_policy({.tcp = {80}});
  EXPECT_EQ(table.size(), 1U);
  EXPECT_TRUE(out(6, tcp(80, 5, kSynAck)));
  EXPECT_FALSE(out(6, tcp(22, 5, kSynAck)) || in(6, tcp(5, 22, kTcpAck)) || in(17, udp(5, 80)));
}

TEST(Redirects, SwapOnePortAndSilenceItsOtherHolder) {
  Redirects redirects;
  redirects.add(Protocol::kUdp, 53, 4000);
  Bytes storage;
  const auto datagram = [](const Bytes& bytes) {
    return parse_segment(false, Protocol::kUdp, bytes).value();
  };
  EXPECT_EQ(to_bytes(redirects.inward(datagram(udp(5, 53, {1})), storage).bytes), udp(5, 4000, {1}));
  EXPECT_EQ(to_bytes(redirects.outward(datagram(udp(4000, 5, {1})), storage).value().bytes), udp(53, 5, {1}));
  EXPECT_FALSE(redirects.outward(datagram(udp(53, 5)), storage));
  EXPECT_EQ(redirects.inward(make_unreachable(false, 3, 5, 53).value(), storage).destination_port, 4000);
  const Bytes stream = tcp(53, 53, kTcpAck);
  const Segment other = parse_segment(false, Protocol::kTcp, stream).value();
  EXPECT_EQ(to_bytes(redirects.outward(redirects.inward(other, storage), storage).value().bytes), stream);
}

TEST_F(Flows, ClientTakesOnlyReplies) {
  EXPECT_FALSE(in(6, tcp(80, 5, kSynAck)));
  EXPECT_FALSE(in(17, udp(80, 5)));
  const Flow* flow = out(6, tcp(5, 80, kTcpSyn));
  ASSERT_TRUE(flow);
  EXPECT_EQ(flow->local, host(false, 1));
  EXPECT_EQ(in(6, tcp(80, 5, kSynAck)), flow);
  EXPECT_FALSE(in(6, tcp(80, 5, kTcpSyn)));
  EXPECT_FALSE(in(6, tcp(81, 5, kTcpAck)));
  EXPECT_FALSE(in(6, tcp(80, 5, kTcpAck), true));
  EXPECT_FALSE(in(17, udp(80, 5)));

  EXPECT_TRUE(out(1, icmp(8, 0, 0)));
  EXPECT_TRUE(in(1, icmp(0, 0, 0)));
  EXPECT_FALSE(in(1, icmp(0, 0, 9)));
  EXPECT_FALSE(in(1, icmp(8, 0, 0)));
}

TEST_F(Flows, ServiceTakesOnlyListedPortsAndOnlyReplies) {
  table = FlowTable{PortPolicy{.tcp = {80}, .udp = {53}}};
  EXPECT_FALSE(in(6, tcp(5, 22, kTcpSyn)));
  EXPECT_FALSE(in(6, tcp(5, 53, kTcpAck)));
  EXPECT_FALSE(in(17, udp(5, 80)));
  EXPECT_FALSE(in(1, icmp(8, 0, 9)));
  EXPECT_FALSE(out(17, udp(53, 5)));
  EXPECT_EQ(table.size(), 0U);
  EXPECT_TRUE(in(6, tcp(5, 80, kTcpSyn)));
  EXPECT_TRUE(out(6, tcp(80, 5, kSynAck)));
  EXPECT_FALSE(out(6, tcp(80, 5, kTcpSyn)));
  EXPECT_FALSE(out(6, tcp(80, 6, kTcpAck)));
  EXPECT_TRUE(in(17, udp(5, 53)));
  EXPECT_TRUE(out(1, no_port(2, 1, udp(5, 53))));

  table = FlowTable{PortPolicy{.ping = true}};
  EXPECT_TRUE(in(1, icmp(8, 0, 9)));
  EXPECT_TRUE(out(1, icmp(0, 0, 9)));
  EXPECT_FALSE(out(1, icmp(8, 0, 9)));
  EXPECT_FALSE(in(1, no_port(1, 2, udp(53, 5))));
}

TEST_F(Flows, UnreachableBelongsToItsUdpFlowAndClosesTheAskersPort) {
  EXPECT_FALSE(in(1, no_port(1, 2, udp(5, 53))));
  const Flow* flow = out(17, udp(5, 53));
  EXPECT_EQ(in(1, no_port(1, 2, udp(5, 53))), flow);
  EXPECT_TRUE(in(17, udp(53, 5)));
  EXPECT_EQ(out(1, no_port(2, 1, udp(53, 5))), flow);
  EXPECT_FALSE(in(17, udp(53, 5)));
  EXPECT_TRUE(out(17, udp(5, 53)));
  EXPECT_TRUE(in(17, udp(53, 5)));
}

TEST_F(Flows, OnlyAnsweredTcpOutlastsIdleness) {
  connect(5, 80);
  out(6, tcp(6, 80, kTcpSyn));
  const std::uint64_t id = out(17, udp(5, 53))->id;
  now += 299s;
  EXPECT_TRUE(in(17, udp(53, 5)));
  now += 300s;
  EXPECT_FALSE(in(17, udp(53, 5)));
  EXPECT_GT(out(17, udp(5, 53))->id, id);
  now += 1000h;
  EXPECT_TRUE(in(6, tcp(80, 5, kTcpAck)));
  EXPECT_FALSE(in(6, tcp(80, 6, kSynAck)));
}

TEST_F(Flows, TwoLocalAddressesCannotSharePorts) {
  out(6, tcp(5, 80, kTcpSyn));
  EXPECT_FALSE(out(6, tcp(5, 80, kTcpSyn), 9));
  in(6, tcp(80, 5, kTcpReset));
  EXPECT_EQ(out(6, tcp(5, 80, kTcpSyn), 9)->local, host(false, 9));
}

TEST_F(Flows, EvictsExpiredThenClosedThenOldest) {
  for (unsigned port = 1; port < kCapacity; ++port) connect(port, 80);
  now += 1s;
  out(17, udp(5, 53));
  now += 6min;
  out(6, tcp(1, 80, kTcpFin));
  out(6, tcp(100, 80, kTcpFin));
  in(6, tcp(80, 100, kTcpFin));
  out(6, tcp(1, 81, kTcpSyn));
  out(6, tcp(2, 81, kTcpSyn));
  EXPECT_FALSE(in(6, tcp(80, 100, kTcpAck)));
  EXPECT_TRUE(in(6, tcp(80, 2, kTcpAck)));
  out(6, tcp(3, 81, kTcpSyn));
  EXPECT_FALSE(in(6, tcp(80, 3, kTcpAck)));
  EXPECT_TRUE(in(6, tcp(80, 1, kTcpAck)));
  EXPECT_EQ(table.size(), kCapacity);
}

TEST_F(Flows, AScanEvictsNoIdleConnection) {
  connect(5, 22);
  for (unsigned port = 1; port < 2 * kCapacity; ++port) {
    now += 1ms;
    out(6, tcp(6, port, kTcpSyn));
    out(17, udp(6, port));
  }
  EXPECT_EQ(table.size(), kCapacity);
  EXPECT_TRUE(in(6, tcp(22, 5, kTcpAck)));
}

TEST_F(Flows, AnUnreachableEndsOnlyAConnectionThatIsNotYetAnswered) {
  const auto refused = [&](unsigned port) {
    return in(1, icmp(3, 1, 0, ip(host(false, 1), host(false, 2), 6, tcp(port, 80, kTcpSyn))));
  };
  connect(5, 80);
  out(6, tcp(6, 80, kTcpSyn));
  EXPECT_FALSE(refused(5) || refused(7));
  EXPECT_TRUE(refused(6));
}

TEST_F(Flows, ClampUsesThePeersScale) {
  const Flow* flow = out(6, tcp(5, 80, kTcpSyn, scale(3)));
  EXPECT_EQ(clamped(flow, kTcpAck, 1000, 10), 1000U);
  in(6, tcp(80, 5, kSynAck, scale(7)));
  EXPECT_EQ(clamped(flow, kTcpAck, 1000, 12800), 100U);
  EXPECT_EQ(clamped(flow, kTcpAck, 50, 12800), 50U);
  EXPECT_EQ(clamped(flow, kTcpAck, 1000, 0), 1U);
  EXPECT_EQ(clamped(flow, kTcpAck, 0, 0), 0U);
  EXPECT_EQ(clamped(flow, kSynAck, 60000, 12800), 12800U);
}

TEST_F(Flows, ScaleNeedsBothOffersAndSurvivesAStraySyn) {
  table = FlowTable{PortPolicy{.tcp = {80}}};
  in(6, tcp(5, 80, kTcpSyn, scale(200)));
  EXPECT_EQ(out(6, tcp(80, 5, kSynAck, scale(2)))->peer_window_scale, 14);
  EXPECT_EQ(in(6, tcp(5, 80, kTcpSyn))->peer_window_scale, 14);
  in(6, tcp(6, 80, kTcpSyn, scale(9)));
  EXPECT_EQ(out(6, tcp(80, 6, kSynAck))->peer_window_scale, 0);
  EXPECT_FALSE(in(6, tcp(7, 80, kTcpSyn))->peer_window_scale);
}

}  // namespace
}  // namespace spindrift::test
