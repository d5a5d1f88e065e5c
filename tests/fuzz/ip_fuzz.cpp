// The input is a list of packets. Each is tried as one from the TUN and as one from a session's peer.
#include "core/ip/flow_table.hpp"
#include "core/ip/tcp.hpp"
#include "tests/fuzz/support.hpp"
#include "tests/unit/ip/packets.hpp"

namespace spindrift::test {
namespace {

constexpr std::uint16_t kOpenPort = 80;

void from_peer(const Segment& segment, FlowTable& client, FlowTable& service, Instant now) {
  Bytes built;
  REQUIRE(build_ip(segment, host(segment.ipv6, 1), host(segment.ipv6, 2), built));
  const std::size_t flows = client.size();
  const Flow* reply = client.inbound(segment, now);
  REQUIRE(client.size() <= flows);
  const Flow* visit = service.inbound(segment, now);
  REQUIRE(visit == nullptr || segment.destination_port == kOpenPort);
  for (const Flow* flow : {reply, visit}) {
    if (flow != nullptr) clamp_window(*flow, built, 1000);
  }
  REQUIRE(checksums_hold(built));
  REQUIRE(carry(parse_ip(built).value().segment).size() == carry(segment).size());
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
  Instant now{1000s};
  for (Reader in{input}; in.remaining() > 0;) {
    now += in.u8() * 2s;
    const Bytes bytes = to_bytes(in.sized(1));
    if (const auto packet = parse_ip(bytes)) from_interface(*packet, client, service, now);
    if (const auto segment = parse_carried(bytes)) from_peer(*segment, client, service, now);
  }
}

}  // namespace spindrift::test
