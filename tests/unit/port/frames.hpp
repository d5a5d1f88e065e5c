#pragma once

#include "relay/port/ether/station.hpp"
#include "tests/unit/ip/packets.hpp"

// Frames as another machine would make them. Machine N has the addresses host(N) and mac(N); the port is 1.
namespace spindrift::test {

inline constexpr std::uint16_t kOwnPort = 7337;
inline constexpr unsigned kRouter = 254;

inline Mac mac(unsigned number) { return {2, 0, 0, 0, 0, static_cast<std::uint8_t>(number)}; }

inline Site own_site() {
  return {mac(1),
          {{host(false, 1), 8}, host(false, kRouter)},
          Subnet{{host(true, 1), 64}, host(true, kRouter)},
          kOwnPort};
}

inline Bytes ethernet(const Mac& from, const Mac& to, unsigned type, const Bytes& payload) {
  return Writer{}.bytes(to).bytes(from).u16(type).bytes(payload).finish();
}

// Makes the checksums of an IP packet that holds UDP or ICMP right.
inline void mend_checksums(MutableBytes packet) {
  const bool ipv6 = packet[0] >> 4U == 6;
  const MutableBytes payload = packet.subspan(ipv6 ? 40 : 20);
  const std::uint8_t protocol = packet[ipv6 ? 6 : 9];
  const MutableBytes field = payload.subspan(protocol == 17 ? 6 : 2);
  SpanWriter{field}.u16(0);
  Checksum sum;
  if (protocol != 1)
    sum.add(ipv6 ? packet.subspan(8, 32) : packet.subspan(12, 8)).add_word(protocol).add_word(payload.size());
  const std::uint16_t value = sum.add(payload).value();
  SpanWriter{field}.u16(value == 0 ? 0xffff : value);
  if (ipv6) return;
  SpanWriter{packet.subspan(10)}.u16(0);
  SpanWriter{packet.subspan(10)}.u16(Checksum{}.add(packet.first(20)).value());
}

inline Bytes ip_frame_from(const IpAddress& from, unsigned protocol, const Bytes& payload,
                           unsigned hops = 255) {
  Bytes packet = ip(from, host(!from.is_v4(), 1), protocol, payload, hops);
  mend_checksums(packet);
  return ethernet(mac(2), mac(1), from.is_v4() ? 0x0800 : 0x86dd, packet);
}

inline Bytes udp_frame(bool ipv6, const Bytes& data, unsigned port = kOwnPort) {
  return ip_frame_from(host(ipv6, 2), 17, udp(9, port, data));
}

inline Bytes ping_frame(bool ipv6, const Bytes& data) {
  return ip_frame_from(host(ipv6, 2), ipv6 ? 58 : 1, icmp(ipv6 ? 128 : 8, 0, 5, data));
}

inline Bytes arp(unsigned operation, const IpAddress& sender, const Mac& at, const IpAddress& target) {
  Writer out;
  out.u16(1).u16(0x0800).u8(6).u8(4).u16(operation).bytes(at).bytes(sender.octets()).u48(0);
  return ethernet(at, ether::kBroadcast, 0x0806, out.bytes(target.octets()).finish());
}

inline Bytes claim(const IpAddress& address, const Mac& at, unsigned flags = 0x6000, unsigned hops = 255) {
  if (address.is_v4()) return arp(2, address, at, host(false, 1));
  const Bytes body = Writer{}.bytes(address.bytes).u8(2).u8(1).bytes(at).finish();
  return ip_frame_from(address, 58, icmp(136, 0, flags, body), hops);
}

inline Bytes question(bool ipv6, unsigned wanted) {
  if (!ipv6) return arp(1, host(false, 2), mac(2), host(false, wanted));
  const Bytes body = Writer{}.bytes(host(true, wanted).bytes).u8(1).u8(1).bytes(mac(2)).finish();
  return ip_frame_from(host(true, 2), 58, icmp(135, 0, 0, body));
}

struct Recorder : ether::Station::Owner {
  void send_frame(ByteView frame) override { sent.push_back(to_bytes(frame)); }
  void count(Drop reason) override { drops.count(reason); }

  std::vector<Bytes> sent;
  DropCounts drops;
};

}  // namespace spindrift::test
