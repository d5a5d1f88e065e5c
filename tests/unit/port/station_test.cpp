#include <gmock/gmock.h>

#include "relay/port/ether/ones_sum.hpp"
#include "tests/unit/port/frames.hpp"

namespace spindrift::test {
namespace {
using ether::Neighbours;
using ether::Station;

TEST(OnesSum, AgreesWithThePlainChecksumAtEveryLengthAndOffset) {
  Bytes mixed(1600);
  for (std::size_t i = 0; i < mixed.size(); ++i) mixed[i] = static_cast<std::uint8_t>(i * i * 31 + i / 3);
  for (const Bytes& bytes : {mixed, Bytes(1600, 0xff), Bytes(1600)}) {
    for (std::size_t size = 0; size < 1550; ++size) {
      const ByteView part = ByteView{bytes}.subspan(size % 47, size);
      ASSERT_EQ(0xffff - ones_sum(part, size), Checksum{}.add_word(size).add(part).value()) << size;
      ASSERT_EQ(narrow_ones_sum(part, size), ones_sum(part, size)) << size;
    }
  }
}

class StationTest : public testing::TestWithParam<bool> {
 protected:
  bool hear(Bytes frame, bool summed = false) {
    heard = std::move(frame);
    return station.receive(now, heard, summed, datagram);
  }
  std::optional<Mac> hop(const IpAddress& to) {
    const Mac* found = station.next_hop(now, {to, 9}, Bytes{1, 2, 3});
    return found != nullptr ? std::optional{*found} : std::nullopt;
  }
  void meet(unsigned number) {
    hop(host(ipv6, number));
    hear(claim(host(ipv6, number), mac(number)));
    station.poll(now);
    out.sent.clear();
  }
  [[nodiscard]] ByteView sent(std::size_t from, std::size_t size) const {
    return ByteView{out.sent.back()}.subspan(from, size);
  }
  [[nodiscard]] bool last_holds() const { return checksums_hold(ByteView{out.sent.back()}.subspan(14)); }
  [[nodiscard]] IpAddress asked_for() const {
    Reader in{ByteView{out.sent.back()}.subspan(ipv6 ? 62 : 38)};
    return ipv6 ? IpAddress{in.array<16>()} : IpAddress::v4(in.u32());
  }
  [[nodiscard]] IpAddress on_link(unsigned number) const {
    IpAddress address = host(ipv6, 1);
    SpanWriter{MutableBytes{address.bytes}.last(3)}.u8(1).u16(number);
    return address;
  }

  const bool ipv6 = GetParam();
  const std::size_t payload_at = ipv6 ? 54 : 34;
  const IpAddress far = IpAddress::parse(ipv6 ? "2001:db8::7" : "192.0.2.7").value();
  Instant now{1000s};
  Neighbours neighbours;
  Recorder out;
  Station station{own_site(), neighbours, out, false};
  Bytes heard;
  Received datagram;
};

using testing::ElementsAreArray;

TEST_P(StationTest, TakesADatagramWhereItLiesWithoutPadding) {
  Bytes frame = udp_frame(ipv6, {1, 2, 3});
  frame.resize(frame.size() + 15, 0xaa);
  ASSERT_TRUE(hear(frame));
  EXPECT_EQ(datagram.from, (Endpoint{host(ipv6, 2), 9}));
  EXPECT_THAT(datagram.bytes, testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(datagram.bytes.data(), &heard[payload_at + 8]);
}

TEST_P(StationTest, RefusesDamageUnlessTheDeviceVouches) {
  const Bytes good = udp_frame(ipv6, Bytes(100, 7));
  for (std::size_t size = 0; size < good.size(); ++size)
    EXPECT_FALSE(hear(to_bytes(ByteView{good}.first(size))));
  EXPECT_EQ(out.drops[Drop::kBadPacket], good.size());
  for (std::size_t at = ipv6 ? 22 : 14; at < good.size(); ++at) {
    Bytes bad = good;
    bad[at] ^= 4U;
    EXPECT_FALSE(hear(bad)) << at;
    if (at >= payload_at + 8) EXPECT_TRUE(hear(bad, true));
  }
  Bytes unsummed = good;
  unsummed[payload_at + 6] = unsummed[payload_at + 7] = 0;
  EXPECT_EQ(hear(unsummed), !ipv6);
  EXPECT_TRUE(out.sent.empty());
}

TEST_P(StationTest, CountsWhatIsNotForThePort) {
  Bytes fragment = udp_frame(ipv6, {1});
  fragment[20] = ipv6 ? 44 : 0x20;
  mend_checksums(MutableBytes{fragment}.subspan(14));
  Bytes for_another = udp_frame(ipv6, {1});
  for_another[5] = 3;
  for (const Bytes& frame :
       {fragment, for_another, udp_frame(ipv6, {1}, 53), ethernet(mac(2), mac(1), 0x8100, {}),
        ip_frame_from(host(ipv6, 2), 6, tcp(9, kOwnPort, 2))}) {
    EXPECT_FALSE(hear(frame));
  }
  EXPECT_EQ(out.drops[Drop::kFiltered], 5);
  for (const char* source : ipv6 ? std::array{"::1", "ff02::1", "fd00::1"}
                                 : std::array{"127.0.0.1", "255.255.255.255", "10.0.0.1"}) {
    EXPECT_FALSE(hear(ip_frame_from(IpAddress::parse(source).value(), 17, udp(9, kOwnPort))));
  }
  EXPECT_EQ(out.drops[Drop::kSpoofed], 3);
  EXPECT_TRUE(out.sent.empty());
}

TEST_P(StationTest, AnswersPingsAndQuestionsAtABoundedRate) {
  hear(question(ipv6, 3));
  EXPECT_TRUE(out.sent.empty());
  for (int i = 0; i < 1500; ++i) hear(question(ipv6, 1));
  EXPECT_EQ(out.sent.size(), Station::kAnswersPerSecond);
  EXPECT_THAT(sent(0, 6), ElementsAreArray(mac(2)));
  EXPECT_THAT(sent(ipv6 ? 80 : 22, 6), ElementsAreArray(mac(1)));
  EXPECT_TRUE(!ipv6 || last_holds());

  out.sent.clear();
  for (int i = 0; i < 150; ++i) hear(ping_frame(ipv6, {1, 2, 3}));
  EXPECT_EQ(out.sent.size(), Station::kPingsPerSecond);
  EXPECT_EQ(out.sent.back()[payload_at], ipv6 ? 129 : 0);
  EXPECT_THAT(sent(payload_at + 4, 7), testing::ElementsAre(0, 5, 0, 0, 1, 2, 3));
  EXPECT_TRUE(last_holds());
  EXPECT_EQ(out.drops[Drop::kRateLimited], 550);
  EXPECT_EQ(neighbours.size(), 0);
}

TEST_P(StationTest, HoldsDatagramsUntilAnyQueueHearsTheGateway) {
  for (int i = 0; i < 40; ++i) EXPECT_FALSE(hop(far));
  ASSERT_EQ(out.sent.size(), 1);
  EXPECT_EQ(asked_for(), host(ipv6, kRouter));
  EXPECT_EQ(out.drops[Drop::kUnreachable], 40 - Station::kMostWaitingForOne);

  Bytes answer = claim(host(ipv6, kRouter), mac(kRouter));
  Station{own_site(), neighbours, out, false}.receive(now, answer, false, datagram);
  station.poll(now);
  EXPECT_EQ(out.sent.size(), 1 + Station::kMostWaitingForOne);
  EXPECT_THAT(sent(0, 6), ElementsAreArray(mac(kRouter)));
  EXPECT_THAT(sent(payload_at - far.octets().size(), far.octets().size()), ElementsAreArray(far.octets()));
  EXPECT_TRUE(last_holds());
  EXPECT_EQ(hop(far), mac(kRouter));
  EXPECT_FALSE(hop(on_link(1)));
  EXPECT_FALSE(hop(IpAddress::parse(ipv6 ? "ff02::1" : "224.0.0.1").value()));
}

TEST_P(StationTest, GivesUpOnSilence) {
  hop(host(ipv6, 2));
  for (int i = 0; i < 100; ++i) station.poll(now += 100ms);
  EXPECT_EQ(out.sent.size(), Neighbours::kMostAsks);
  EXPECT_EQ(asked_for(), host(ipv6, 2));
  EXPECT_EQ(out.drops[Drop::kUnreachable], 1);
}

TEST_P(StationTest, FollowsAMoveAndForgetsANeighbourThatStopsAnswering) {
  meet(2);
  hear(claim(host(ipv6, 2), mac(3)));
  if (ipv6) {
    hear(claim(host(true, 2), mac(4), 0x4000));
    hear(claim(host(true, 2), mac(5), 0x6000, 254));
  }
  now += Neighbours::kTrustedFor - 2s;
  for (std::size_t asks = 0; asks <= Neighbours::kMostAsks; ++asks) {
    now += 1s;
    EXPECT_EQ(hop(host(ipv6, 2)), mac(3));
    EXPECT_EQ(out.sent.size(), asks);
  }
  now += 1s;
  EXPECT_FALSE(hop(host(ipv6, 2)));
}

TEST_P(StationTest, NeitherClaimsNorAScanCrowdOutTheGateway) {
  for (unsigned i = 0; i < 1000; ++i) hear(claim(on_link(i), mac(2)));
  EXPECT_EQ(neighbours.size(), 0);
  for (unsigned i = 0; i < 1000; ++i) hop(on_link(i));
  EXPECT_EQ(out.sent.size(), Neighbours::kNewAtOnce);
  EXPECT_EQ(out.drops[Drop::kUnreachable], 1000 - Station::kMostWaiting);
  for (unsigned i = 1000; i < 6000; ++i) {
    neighbours.find(now += 10ms, on_link(i), false);
    neighbours.learn(now, on_link(i), mac(2), true);
  }
  EXPECT_EQ(neighbours.size(), Neighbours::kMostEntries);
  meet(kRouter);
  EXPECT_EQ(hop(far), mac(kRouter));
  neighbours.find(now + Neighbours::kKeptUnusedFor + 1s, far, false);
  EXPECT_EQ(neighbours.size(), 1);
}

TEST_P(StationTest, SendsNothingWithoutAWay) {
  Site site = own_site();
  site.v4.gateway.reset();
  site.v6.reset();
  EXPECT_EQ((Station{site, neighbours, out, false}.next_hop(now, {far, 9}, {})), nullptr);
  EXPECT_FALSE(hop(host(ipv6, 1)));
  EXPECT_FALSE(hop(IpAddress::parse(ipv6 ? "ff02::1" : "224.0.0.1").value()));
  EXPECT_EQ(out.drops[Drop::kUnreachable], 3);
  EXPECT_TRUE(out.sent.empty());
}

TEST_P(StationTest, LeavesTheDeviceASumThatItCanFinish) {
  const Bytes data(101, 9);
  Bytes whole(payload_at + 8);
  append(whole, data);
  Bytes partial = whole;
  ether::write_udp_headers(whole, own_site(), mac(2), {far, 9}, !ipv6, false);
  ether::write_udp_headers(partial, own_site(), mac(2), {far, 9}, !ipv6, true);
  const MutableBytes covered = MutableBytes{partial}.subspan(payload_at);
  SpanWriter{covered.subspan(6)}.u16(Checksum{}.add(covered).value());
  EXPECT_EQ(partial, whole);
}

INSTANTIATE_TEST_SUITE_P(Ipv6, StationTest, testing::Bool());

}  // namespace
}  // namespace spindrift::test
