// The input is a list of packets. Each is tried as one from the TUN and as one from a session's peer.
#include "core/crypto/chacha_random.hpp"
#include "core/ip/flow_table.hpp"
#include "core/ip/fragments.hpp"
#include "core/ip/merger.hpp"
#include "tests/fuzz/support.hpp"
#include "tests/unit/ip/packets.hpp"

namespace spindrift::test {
namespace {

constexpr std::uint16_t kOpenPort = 80;

void from_peer(const Segment& segment, FlowTable& client, FlowTable& service, FlowTable& exit, Instant now) {
  Bytes built;
  REQUIRE(build_ip(segment, host(segment.ipv6, 1), host(segment.ipv6, 2), built));
  const std::size_t flows = client.size();
  const Flow* reply = client.inbound(segment, now);
  REQUIRE(client.size() <= flows);
  const Flow* visit = service.inbound(segment, now);
  REQUIRE(visit == nullptr || segment.destination_port == kOpenPort);
  Flow* departure = exit.inbound(segment, now);
  REQUIRE(segment.far ? reply == nullptr && visit == nullptr : departure == nullptr);
  REQUIRE(checksums_hold(built));
  Segment again = parse_ip(built).value().segment;
  again.far = segment.far;
  REQUIRE(carry(again).size() == carry(segment).size());
  Bytes storage;
  if (const auto refusal = refusal_of(segment, UnreachableReason::kProhibited, storage))
    REQUIRE(parse_carried(carry(*refusal)).value().far == segment.far);
  if (departure == nullptr || segment.protocol != Protocol::kTcp) return;
  REQUIRE(build_partial_tcp(segment, host(segment.ipv6, 1), host(segment.ipv6, 2), built));
  const MutableBytes tcp = MutableBytes{built}.subspan(ip_header_size(segment.ipv6));
  ChaChaRandom random{1};
  departure->mask.restore(tcp, random);
  departure->mask.hide(tcp, random);
  set_segment_size(tcp, 1000);
  clamp_window(tcp, departure->peer_window_scale, 1000);
  fit_header_to_piece(tcp, 100, false);
  REQUIRE(checksums_hold(with_checksum_finished(built)));
}

void from_interface(const IpPacket& packet, FlowTable& client, FlowTable& service, Instant now) {
  const Bytes carried = carry(packet.segment);
  REQUIRE(carried.size() < packet.bytes.size() && carry(parse_carried(carried).value()) == carried);
  Bytes error;
  if (build_unreachable(packet, UnreachableReason::kNoRoute, error)) REQUIRE(checksums_hold(error));
  client.outbound(packet, now);
  const std::size_t flows = service.size();
  service.outbound(packet, now);
  REQUIRE(service.size() <= flows);
}

// The one at offset 0 has more to follow.
Bytes fragment(bool ipv6, unsigned offset, const Bytes& data) {
  if (ipv6) {
    return ip(host(true, 1), host(true, 2), 44,
              Writer{}.u8(17).u8(0).u16(offset == 0 ? 1 : offset).u32(1).bytes(data).finish());
  }
  Bytes bytes = ip(host(false, 1), host(false, 2), 17, data);
  SpanWriter{MutableBytes{bytes}.subspan(6)}.u16(offset == 0 ? 0x2000 : offset / 8);
  return bytes;
}

}  // namespace

std::vector<Bytes> seeds() {
  const Bytes options{2, 4, 5, 0xb4, 4, 2, 8, 10, 1, 2, 3, 4, 0, 0, 0, 0, 1, 3, 3, 7};
  std::vector<Bytes> all;
  for (const bool ipv6 : {false, true}) {
    const auto out = [&](unsigned protocol, const Bytes& bytes) {
      return ip(host(ipv6, 1), host(ipv6, 2), protocol, bytes);
    };
    const auto in = [&](unsigned protocol, const Bytes& bytes) {
      return carry(parse_ip(out(protocol, bytes)).value().segment);
    };
    const unsigned control = ipv6 ? 58 : 1;
    const Bytes refusal = icmp(ipv6 ? 1 : 3, 3, 0, ip(host(ipv6, 2), host(ipv6, 1), 17, udp(9, kOpenPort)));
    for (const std::vector<Bytes>& talk : std::vector<std::vector<Bytes>>{
             {out(6, tcp(9, kOpenPort, kTcpSyn, options)),
              in(6, tcp(kOpenPort, 9, kTcpSyn | kTcpAck, options)),
              in(6, tcp(kOpenPort, 9, kTcpAck | kTcpFin, {1, 1, 5, 10, 0, 0, 0, 1, 0, 0, 0, 2}, {7}))},
             {Writer{}
                  .u8(ipv6 ? 0x1c : 0x18)
                  .bytes(host(ipv6, 2).octets())
                  .bytes(tcp(9, kOpenPort, kTcpSyn, options))
                  .finish(),
              out(6, tcp(9, kOpenPort, kTcpAck, {}, {7})),
              out(6, tcp(9, kOpenPort, kTcpAck, {}, {7}, 60000, 1001))},
             {fragment(ipv6, 0, udp(9, kOpenPort)), fragment(ipv6, 8, {7})},
             {in(17, udp(9, kOpenPort, {7})), out(control, refusal), in(control, refusal)},
             {out(control, icmp(ipv6 ? 128 : 8, 0, 5)), in(control, icmp(ipv6 ? 129 : 0, 0, 5))}}) {
      Writer seed;
      for (const Bytes& packet : talk) seed.u8(0).sized(1, packet);
      all.push_back(seed.finish());
    }
  }
  return all;
}

void fuzz(ByteView input) {
  FlowTable client;
  FlowTable service{PortPolicy{{kOpenPort}, {kOpenPort}}};
  FlowTable exit = FlowTable::at_exit();
  Reassembler reassembler;
  Instant now{1000s};
  Merger merger{[&](const IpPacket& packet) { from_interface(packet, client, service, now); }};
  for (Reader in{input}; in.remaining() > 0;) {
    now += in.u8() * 2s;
    const Bytes bytes = to_bytes(in.sized(1));
    if (const auto packet = parse_ip(bytes)) merger.add(*packet);
    const Bytes whole = reassembler.add(now, bytes).whole;
    REQUIRE(whole.size() <= kMaxIpPacketSize);
    if (const auto packet = parse_ip(whole)) merger.add(*packet);
    if (const auto segment = parse_carried(bytes)) from_peer(*segment, client, service, exit, now);
  }
  merger.flush();
}

}  // namespace spindrift::test
