#include "core/ip/packet.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/ip/checksum.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {

constexpr std::uint8_t kHopLimit = 64;
constexpr std::uint16_t kDontFragment = 0x4000;
constexpr std::uint16_t kFragmentBits = 0x3fff;  // "More fragments" and the offset.
constexpr std::size_t kIpv4ChecksumOffset = 10;
constexpr std::size_t kIcmpHeaderSize = 8;
constexpr std::size_t kUdpHeaderSize = 8;
constexpr std::size_t kLongestQuote = 512;  // Keeps an ICMP error within either family's smallest MTU.

constexpr std::uint16_t kOffsetBits = 0x1fff;
constexpr std::uint8_t kTooBigType = 2;  // In IPv6. In IPv4 it is this code of "unreachable":
constexpr std::uint8_t kFragmentationNeeded = 4;

constexpr std::uint8_t echo_request_type(bool ipv6) { return ipv6 ? 128 : 8; }
constexpr std::uint8_t unreachable_type(bool ipv6) { return ipv6 ? 1 : 3; }

constexpr std::uint8_t number_of(Protocol protocol, bool ipv6) {
  if (protocol == Protocol::kIcmp) return ipv6 ? 58 : 1;
  return protocol == Protocol::kTcp ? 6 : 17;
}

struct IpHeader {
  bool ipv6 = false;
  Protocol protocol = Protocol::kTcp;
  IpAddress source;
  IpAddress destination;
  std::size_t payload_size = 0;
};

Protocol read_protocol(Reader& reader, bool ipv6) {
  const std::uint8_t number = reader.u8();
  for (const Protocol protocol : {Protocol::kTcp, Protocol::kUdp, Protocol::kIcmp}) {
    if (number == number_of(protocol, ipv6)) return protocol;
  }
  reader.fail();
  return {};
}

IpHeader read_ipv4_header(Reader& reader, std::size_t header_size, bool quoted) {
  IpHeader header;
  reader.take(1);  // TOS.
  const std::size_t total_size = reader.u16();
  reader.require(header_size >= ip_header_size(false) && total_size >= header_size);
  header.payload_size = total_size - header_size;
  reader.take(2);  // Id.
  reader.require((reader.u16() & (quoted ? kOffsetBits : kFragmentBits)) == 0);
  reader.take(1);  // TTL.
  header.protocol = read_protocol(reader, false);
  reader.take(2);  // Checksum.
  header.source = IpAddress::v4(reader.u32());
  header.destination = IpAddress::v4(reader.u32());
  reader.take(header_size - ip_header_size(false));  // Options.
  return header;
}

IpHeader read_ipv6_header(Reader& reader) {
  IpHeader header{.ipv6 = true};
  reader.take(3);  // Traffic class and flow label.
  header.payload_size = reader.u16();
  header.protocol = read_protocol(reader, true);
  reader.take(1);  // Hop limit.
  header.source.bytes = reader.array<16>();
  header.destination.bytes = reader.array<16>();
  // A mapped address would pass for an IPv4 one.
  reader.require(!header.source.is_v4() && !header.destination.is_v4());
  return header;
}

// An error may quote a packet's first fragment.
IpHeader read_header(Reader& reader, bool quoted = false) {
  const std::size_t first = reader.u8();
  if (first >> 4U == 4) return read_ipv4_header(reader, (first & 0x0fU) * 4, quoted);
  reader.require(first >> 4U == 6);
  return read_ipv6_header(reader);
}

bool is_error(const IpHeader& header, std::uint8_t type) {
  return header.protocol == Protocol::kIcmp &&
         (type == unreachable_type(header.ipv6) || (header.ipv6 && type == kTooBigType));
}

std::optional<IpPacket> parse_error(const IpHeader& outer, ByteView message, ByteView bytes) {
  Reader reader{message};
  const std::uint8_t type = reader.u8();
  const std::uint8_t code = reader.u8();
  reader.take(2);  // Checksum.
  const std::uint32_t mtu = reader.u32() & (outer.ipv6 ? ~0U : 0xffffU);
  const IpHeader quoted = read_header(reader, true);
  if (quoted.protocol == Protocol::kIcmp) {
    reader.require(reader.u8() == echo_request_type(outer.ipv6));
    reader.take(3);  // Code and checksum. The identifier and the number stand in for ports.
  }
  const std::uint16_t asker_port = reader.u16();
  const std::uint16_t refused_port = reader.u16();
  if (!reader.ok() || quoted.source != outer.destination) return std::nullopt;
  const bool too_big = outer.ipv6 ? type == kTooBigType : code == kFragmentationNeeded;
  auto segment = make_unreachable(outer.ipv6, too_big ? 0 : code, refused_port, asker_port, quoted.protocol);
  if (!segment) return std::nullopt;
  if (too_big) {
    segment->kind = Segment::Kind::kTooBig;
    segment->mtu = static_cast<std::uint16_t>(std::min<std::size_t>(mtu, kMaxIpPacketSize));
  }
  return IpPacket{quoted.destination, outer.destination, *segment, bytes};
}

void write_header(const IpHeader& header, MutableBytes out) {
  SpanWriter writer{out};
  const std::uint8_t number = number_of(header.protocol, header.ipv6);
  if (header.ipv6) {
    writer.u32(0x60000000).u16(header.payload_size).u8(number).u8(kHopLimit);
  } else {
    writer.u16(0x4500).u16(ip_header_size(false) + header.payload_size).u16(0).u16(kDontFragment);
    writer.u8(kHopLimit).u8(number).u16(0);
  }
  writer.bytes(header.source.octets()).bytes(header.destination.octets());
  if (!header.ipv6)
    SpanWriter{out.subspan(kIpv4ChecksumOffset)}.u16(Checksum{}.add(writer.written()).value());
}

Checksum pseudo_header_sum(const IpHeader& header) {
  Checksum checksum;
  if (!header.ipv6 && header.protocol == Protocol::kIcmp) return checksum;
  checksum.add(header.source.octets()).add(header.destination.octets());
  checksum.add_word(number_of(header.protocol, header.ipv6));
  return checksum.add_word(static_cast<std::uint16_t>(header.payload_size));
}

// Completes a packet that holds room for a header, then a payload whose checksum is zero.
void finish_packet(Protocol protocol, const IpAddress& source, const IpAddress& destination,
                   MutableBytes out) {
  const bool ipv6 = !source.is_v4();
  const MutableBytes payload = out.subspan(ip_header_size(ipv6));
  const IpHeader header{ipv6, protocol, source, destination, payload.size()};
  write_header(header, out);
  const std::uint16_t value = pseudo_header_sum(header).add(payload).value();
  // In UDP, zero means that there is no checksum.
  const bool reserved = value == 0 && protocol == Protocol::kUdp;
  SpanWriter{payload.subspan(checksum_offset(protocol))}.u16(reserved ? 0xffff : value);
}

void build_icmp_error(std::uint8_t code, ByteView quote, const IpAddress& source,
                      const IpAddress& destination, Bytes& out) {
  const bool ipv6 = !source.is_v4();
  out.resize(ip_header_size(ipv6) + kIcmpHeaderSize + quote.size());
  SpanWriter writer{MutableBytes{out}.subspan(ip_header_size(ipv6))};
  writer.u8(unreachable_type(ipv6)).u8(code).u16(0).u32(0).bytes(quote);
  finish_packet(Protocol::kIcmp, source, destination, out);
}

// The kernel finds the socket by the quoted packet, so quote an empty one with the same ends.
void rebuild_unreachable(const Segment& segment, const IpAddress& refuser, const IpAddress& asker,
                         std::uint32_t syn_sequence, Bytes& out) {
  ByteArray<ip_header_size(true) + kTcpFixedSize> room{};
  SpanWriter writer{room};
  writer.claim(ip_header_size(segment.ipv6));
  if (segment.about == Protocol::kIcmp) {
    writer.u8(echo_request_type(segment.ipv6))
        .u8(0)
        .u16(0)
        .u16(segment.destination_port)
        .u16(segment.echo_number);
  } else if (segment.about == Protocol::kUdp) {
    writer.u16(segment.destination_port).u16(segment.source_port).u16(kUdpHeaderSize).u16(0);
  } else {
    writer.u16(segment.destination_port).u16(segment.source_port).u32(syn_sequence).u32(0);
    writer.u8(0x50).u8(kTcpSyn).u16(0).u32(0);
  }
  finish_packet(segment.about, asker, refuser, writer.written());
  build_icmp_error(segment.code, writer.written(), refuser, asker, out);
}

bool fits(const Segment& segment, const IpAddress& source, const IpAddress& destination) {
  return source.is_v4() != segment.ipv6 && destination.is_v4() != segment.ipv6 &&
         ip_header_size(segment.ipv6) + segment.bytes.size() <= kMaxIpPacketSize;
}

bool names_one_host(const IpAddress& address) {
  if (!address.is_v4()) return address != IpAddress{} && address.bytes[0] != 0xff;
  return address.v4_value() != 0 && address.v4_value() != 0xffffffff && address.v4_value() >> 28U != 0xe;
}

}  // namespace

std::optional<IpPacket> parse_ip(ByteView bytes) {
  Reader reader{bytes};
  const IpHeader header = read_header(reader);
  const ByteView payload = reader.take(header.payload_size);
  if (!reader.done() || payload.empty()) return std::nullopt;
  if (is_error(header, payload[0])) return parse_error(header, payload, bytes);
  const auto segment = parse_segment(header.ipv6, header.protocol, payload);
  if (!segment) return std::nullopt;
  return IpPacket{header.source, header.destination, *segment, bytes};
}

bool build_ip(const Segment& segment, const IpAddress& source, const IpAddress& destination, Bytes& out,
              std::uint32_t syn_sequence) {
  out.clear();
  if (!fits(segment, source, destination) || segment.kind == Segment::Kind::kTooBig) return false;
  if (segment.kind == Segment::Kind::kUnreachable) {
    rebuild_unreachable(segment, source, destination, syn_sequence, out);
    return true;
  }
  out.resize(ip_header_size(segment.ipv6));
  append_normalised(segment, out);
  finish_packet(segment.protocol, source, destination, out);
  return true;
}

bool build_partial_tcp(const Segment& segment, const IpAddress& source, const IpAddress& destination,
                       Bytes& out) {
  out.clear();
  if (!fits(segment, source, destination)) return false;
  out.resize(ip_header_size(segment.ipv6));
  append_normalised_tcp(segment.bytes, out);
  const MutableBytes payload = MutableBytes{out}.subspan(ip_header_size(segment.ipv6));
  const IpHeader header{segment.ipv6, Protocol::kTcp, source, destination, payload.size()};
  write_header(header, out);
  SpanWriter{payload.subspan(kTcpChecksumOffset)}.u16(~unsigned{pseudo_header_sum(header).value()});
  return true;
}

void refresh_ip_header(MutableBytes packet) {
  if (packet[0] >> 4U == 6) {
    SpanWriter{packet.subspan(4)}.u16(packet.size() - ip_header_size(true));
    return;
  }
  SpanWriter{packet.subspan(2)}.u16(packet.size());
  SpanWriter{packet.subspan(kIpv4ChecksumOffset)}.u16(0);
  const std::uint16_t checksum = Checksum{}.add(packet.first(std::size_t{packet[0] & 0x0fU} * 4)).value();
  SpanWriter{packet.subspan(kIpv4ChecksumOffset)}.u16(checksum);
}

bool build_unreachable(const IpPacket& offending, UnreachableReason reason, Bytes& out) {
  out.clear();
  if (offending.segment.is_error()) return false;
  if (!names_one_host(offending.source) || !names_one_host(offending.destination)) return false;
  build_icmp_error(code_of(reason, offending.segment.ipv6),
                   offending.bytes.first(std::min(offending.bytes.size(), kLongestQuote)),
                   offending.destination, offending.source, out);
  return true;
}

}  // namespace spindrift
