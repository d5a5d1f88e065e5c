#include "relay/port/ether/frames.hpp"

#include "relay/port/ether/ones_sum.hpp"

namespace spindrift::ether {
namespace {

constexpr std::uint8_t kPlainIpv4 = 0x45;
constexpr std::uint16_t kDontFragment = 0x4000;
constexpr std::uint16_t kFragmentBits = 0x3fff;

// They end an IP header.
constexpr std::size_t addresses_size(bool v4) { return v4 ? 8 : 32; }

void set_mapped(IpAddress& address, ByteView octets) {
  address.bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::memcpy(&address.bytes[12], octets.first<4>().data(), 4);
}

std::uint32_t mapped_value(const IpAddress& address) {
  const ByteArray<16>& bytes = address.bytes;
  return std::uint32_t{bytes[12]} << 24U | bytes[13] << 16U | bytes[14] << 8U | bytes[15];
}

// It is 0xffff in either byte order.
bool ipv4_checksum_holds(ByteView header) {
  std::uint64_t sum = 0;
  for (const std::uint32_t word : std::bit_cast<std::array<std::uint32_t, 5>>(to_array(header.first<20>())))
    sum += word;
  return folded(sum) == 0xffff;
}

std::optional<Drop> read_ipv4(ByteView bytes, IpView& packet) {
  Reader outer{bytes};
  const ByteView header = outer.take(ip_size(true));
  if (!outer.ok()) return Drop::kBadPacket;
  Reader in{header.first<ip_size(true)>()};
  const std::uint8_t version_and_length = in.u8();
  in.u8();
  const std::size_t size = in.u16();
  in.u16();
  const bool is_fragment = (in.u16() & kFragmentBits) != 0;
  packet.header.hop_limit = in.u8();
  packet.header.protocol = in.u8();
  in.u16();
  set_mapped(packet.header.from, in.take(4));
  set_mapped(packet.header.to, in.take(4));
  outer.require(version_and_length >> 4U == 4 && size >= header.size());
  packet.payload = outer.take(size - header.size());
  if (!outer.ok()) return Drop::kBadPacket;
  if (version_and_length != kPlainIpv4 || is_fragment) return Drop::kFiltered;
  if (!ipv4_checksum_holds(header)) return Drop::kBadPacket;
  return std::nullopt;
}

std::optional<Drop> read_ipv6(ByteView bytes, IpView& packet) {
  Reader in{bytes};
  in.require(in.u32() >> 28U == 6);
  const std::size_t size = in.u16();
  packet.header.protocol = in.u8();
  packet.header.hop_limit = in.u8();
  packet.header.from.bytes = in.array<16>();
  packet.header.to.bytes = in.array<16>();
  packet.payload = in.take(size);
  return in.ok() ? std::nullopt : std::optional{Drop::kBadPacket};
}

}  // namespace

std::optional<Drop> read_ip(ByteView bytes, bool v4, IpView& packet) {
  packet.header.v4 = v4;
  return v4 ? read_ipv4(bytes, packet) : read_ipv6(bytes, packet);
}

std::uint16_t payload_sum(bool v4, std::uint8_t protocol, ByteView payload) {
  if (protocol == kIcmp) return ones_sum(payload);
  const std::size_t before = addresses_size(v4);
  return ones_sum({payload.data() - before, before + payload.size()}, protocol + payload.size());
}

void write_headers(MutableBytes frame, const Mac& from, const Mac& to, const IpHeader& header) {
  SpanWriter out{frame};
  out.bytes(to).bytes(from);
  const std::size_t size = frame.size() - kEthernetSize;
  if (!header.v4) {
    out.u16(kTypeIpv6).u32(6U << 28U).u16(size - ip_size(false)).u8(header.protocol).u8(header.hop_limit);
    out.bytes(header.from.bytes).bytes(header.to.bytes);
    return;
  }
  const std::uint32_t source = mapped_value(header.from);
  const std::uint32_t destination = mapped_value(header.to);
  const std::uint64_t sum =
      (kPlainIpv4 << 8U) + size + kDontFragment + (header.hop_limit << 8U) + header.protocol;
  out.u16(kTypeIpv4).u8(kPlainIpv4).u8(0).u16(size).u16(0).u16(kDontFragment);
  out.u8(header.hop_limit).u8(header.protocol).u16(0xffffU - folded(sum + source + destination));
  out.u32(source).u32(destination);
}

void write_udp_headers(MutableBytes frame, const Site& site, const Mac& next_hop, const Endpoint& to, bool v4,
                       bool device_sums) {
  write_headers(frame, site.mac, next_hop, {v4, site.subnet(v4)->own.address, to.address, kUdp});
  const std::size_t start = kEthernetSize + ip_size(v4);
  const MutableBytes udp = frame.subspan(start);
  SpanWriter{udp}.u16(site.port).u16(to.port).u16(udp.size()).u16(0);
  SpanWriter checksum{udp.subspan(kUdpSize - 2)};
  if (device_sums) {
    checksum.u16(ones_sum(frame.first(start).last(addresses_size(v4)), kUdp + udp.size()));
    return;
  }
  // Zero would mean that there is none.
  const std::uint16_t sum = payload_sum(v4, kUdp, udp);
  checksum.u16(sum == 0xffff ? sum : 0xffffU - sum);
}

}  // namespace spindrift::ether
