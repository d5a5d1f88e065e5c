#include "core/ip/packet.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/ip/checksum.hpp"

namespace spindrift {
namespace {

constexpr std::uint8_t kHopLimit = 64;
constexpr std::uint16_t kDontFragment = 0x4000;
constexpr std::uint16_t kFragmentBits = 0x3fff;  // "More fragments" and the offset.
constexpr std::size_t kIpv4ChecksumOffset = 10;
constexpr std::size_t kIcmpHeaderSize = 8;
constexpr std::size_t kUdpHeaderSize = 8;
constexpr std::size_t kLongestQuote = 512;  // Keeps an ICMP error within either family's smallest MTU.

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

IpHeader read_ipv4_header(Reader& reader, std::size_t header_size) {
  IpHeader header;
  reader.take(1);  // TOS.
  const std::size_t total_size = reader.u16();
  reader.require(header_size >= ip_header_size(false) && total_size >= header_size);
  header.payload_size = total_size - header_size;
  reader.take(2);  // Id.
  reader.require((reader.u16() & kFragmentBits) == 0);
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

IpHeader read_header(Reader& reader) {
  const std::size_t first = reader.u8();
  if (first >> 4U == 4) return read_ipv4_header(reader, (first & 0x0fU) * 4);
  reader.require(first >> 4U == 6);
  return read_ipv6_header(reader);
}

std::optional<Segment> parse_unreachable(const IpHeader& outer, ByteView message) {
  Reader reader{message};
  reader.take(1);  // Type.
  const std::uint8_t code = reader.u8();
  reader.take(6);  // Checksum and an unused word.
  const IpHeader quoted = read_header(reader);
  const std::uint16_t asker_port = reader.u16();
  const std::uint16_t refused_port = reader.u16();
  if (!reader.ok() || quoted.protocol != Protocol::kUdp || quoted.source != outer.destination) {
    return std::nullopt;
  }
  return make_unreachable(outer.ipv6, code, refused_port, asker_port);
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

// Completes a packet that holds room for a header, then a payload whose checksum is zero.
void finish_packet(Protocol protocol, const IpAddress& source, const IpAddress& destination,
                   MutableBytes out) {
  const bool ipv6 = !source.is_v4();
  const MutableBytes payload = out.subspan(ip_header_size(ipv6));
  write_header({ipv6, protocol, source, destination, payload.size()}, out);
  Checksum checksum;
  if (ipv6 || protocol != Protocol::kIcmp) {
    checksum.add(source.octets()).add(destination.octets());
    checksum.add_word(number_of(protocol, ipv6)).add_word(static_cast<std::uint16_t>(payload.size()));
  }
  const std::uint16_t value = checksum.add(payload).value();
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

// The kernel finds the socket by the quoted datagram, so quote an empty one with the same ends.
void rebuild_unreachable(const Segment& segment, const IpAddress& refuser, const IpAddress& asker,
                         Bytes& out) {
  ByteArray<ip_header_size(true) + kUdpHeaderSize> room{};
  const MutableBytes quote = MutableBytes{room}.first(ip_header_size(segment.ipv6) + kUdpHeaderSize);
  SpanWriter{quote.last(kUdpHeaderSize)}
      .u16(segment.destination_port)
      .u16(segment.source_port)
      .u16(kUdpHeaderSize);
  finish_packet(Protocol::kUdp, asker, refuser, quote);
  build_icmp_error(segment.code, quote, refuser, asker, out);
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
  const bool error = header.protocol == Protocol::kIcmp && payload[0] == unreachable_type(header.ipv6);
  const auto segment =
      error ? parse_unreachable(header, payload) : parse_segment(header.ipv6, header.protocol, payload);
  if (!segment) return std::nullopt;
  return IpPacket{header.source, header.destination, *segment, bytes};
}

bool build_ip(const Segment& segment, const IpAddress& source, const IpAddress& destination, Bytes& out) {
  out.clear();
  if (source.is_v4() == segment.ipv6 || destination.is_v4() == segment.ipv6) return false;
  if (ip_header_size(segment.ipv6) + segment.bytes.size() > kMaxIpPacketSize) return false;
  if (segment.kind == Segment::Kind::kUnreachable) {
    rebuild_unreachable(segment, source, destination, out);
    return true;
  }
  out.resize(ip_header_size(segment.ipv6));
  append_normalised(segment, out);
  finish_packet(segment.protocol, source, destination, out);
  return true;
}

bool build_unreachable(const IpPacket& offending, UnreachableReason reason, Bytes& out) {
  out.clear();
  if (offending.segment.kind == Segment::Kind::kUnreachable) return false;
  if (!names_one_host(offending.source) || !names_one_host(offending.destination)) return false;
  const std::uint8_t host_unreachable = offending.segment.ipv6 ? 3 : 1;
  const std::uint8_t prohibited = offending.segment.ipv6 ? 1 : 13;
  build_icmp_error(reason == UnreachableReason::kNoRoute ? host_unreachable : prohibited,
                   offending.bytes.first(std::min(offending.bytes.size(), kLongestQuote)),
                   offending.destination, offending.source, out);
  return true;
}

}  // namespace spindrift
