#include "core/ip/segment.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {
using Kind = Segment::Kind;

constexpr unsigned kVersionBits = 0x10;
constexpr unsigned kFarBit = 0x08;
constexpr unsigned kIpv6Bit = 0x04;
constexpr unsigned kContentMask = 0x03;
constexpr unsigned kUnreachableContent = 3;  // The others are the values of Protocol.
constexpr std::size_t kUnreachableSize = 6;

std::optional<Segment> parse_tcp(Segment segment) {
  const auto header = parse_tcp_header(segment.bytes);
  if (!header) return std::nullopt;
  segment.source_port = header->source_port;
  segment.destination_port = header->destination_port;
  if (header->has(kTcpSyn)) {
    segment.kind = header->has(kTcpAck) ? Kind::kSynAck : Kind::kSyn;
  } else if (header->has(kTcpReset)) {
    segment.kind = Kind::kReset;
  } else {
    segment.kind = header->has(kTcpFin) ? Kind::kFin : Kind::kStream;
  }
  return segment;
}

std::optional<Segment> parse_udp(Segment segment) {
  Reader reader{segment.bytes};
  segment.kind = Kind::kDatagram;
  segment.source_port = reader.u16();
  segment.destination_port = reader.u16();
  reader.require(reader.u16() == segment.bytes.size());
  reader.take(2);  // Checksum.
  if (!reader.ok() || segment.source_port == 0 || segment.destination_port == 0) return std::nullopt;
  return segment;
}

std::optional<Segment> parse_echo(Segment segment) {
  Reader reader{segment.bytes};
  const std::uint8_t type = reader.u8();
  reader.require(reader.u8() == 0);  // Code.
  reader.take(2);                    // Checksum.
  const std::uint16_t identifier = reader.u16();
  reader.take(2);  // Sequence number.
  if (type == (segment.ipv6 ? 128 : 8)) {
    segment.kind = Kind::kEchoRequest;
    segment.source_port = identifier;
  } else {
    reader.require(type == (segment.ipv6 ? 129 : 0));
    segment.kind = Kind::kEchoReply;
    segment.destination_port = identifier;
  }
  if (!reader.ok()) return std::nullopt;
  return segment;
}

std::optional<Segment> read_unreachable(bool ipv6, Reader& reader) {
  const std::uint8_t code = reader.u8();
  const std::uint8_t about = reader.u8();
  const std::uint16_t source_port = reader.u16();
  const std::uint16_t destination_port = reader.u16();
  if (!reader.done() || about >= kUnreachableContent) return std::nullopt;
  return make_unreachable(ipv6, code, source_port, destination_port, static_cast<Protocol>(about));
}

IpAddress read_far_address(bool ipv6, Reader& reader) {
  const IpAddress address = ipv6 ? IpAddress{reader.array<16>()} : IpAddress::v4(reader.u32());
  reader.require(address.is_v4() != ipv6);  // A mapped address would pass for an IPv4 one.
  return address;
}

}  // namespace

std::optional<Segment> parse_segment(bool ipv6, Protocol protocol, ByteView bytes) {
  if (bytes.size() > kMaxIpPacketSize - ip_header_size(ipv6)) return std::nullopt;
  const Segment segment{.ipv6 = ipv6, .protocol = protocol, .bytes = bytes};
  if (protocol == Protocol::kTcp) return parse_tcp(segment);
  return protocol == Protocol::kUdp ? parse_udp(segment) : parse_echo(segment);
}

std::optional<Segment> make_unreachable(bool ipv6, std::uint8_t code, std::uint16_t source_port,
                                        std::uint16_t destination_port, Protocol about) {
  // No such network, host, protocol or port, or prohibited (RFC 792, RFC 1812, RFC 4443).
  const bool refusal = ipv6 ? code <= 6 : code <= 3 || code == 9 || code == 10 || code == 13;
  const bool echo = about == Protocol::kIcmp;
  if (!refusal || (!echo && (source_port == 0 || destination_port == 0))) return std::nullopt;
  return Segment{.ipv6 = ipv6,
                 .protocol = Protocol::kIcmp,
                 .kind = Kind::kUnreachable,
                 .source_port = echo ? std::uint16_t{0} : source_port,
                 .destination_port = destination_port,
                 .code = code,
                 .about = about,
                 .echo_number = echo ? source_port : std::uint16_t{0}};
}

std::uint8_t code_of(UnreachableReason reason, bool ipv6) {
  if (reason == UnreachableReason::kNoRoute) return ipv6 ? 3 : 1;
  return ipv6 ? 1 : 13;
}

std::optional<Segment> refusal_of(const Segment& segment, UnreachableReason reason, Bytes& storage) {
  std::optional<Segment> refusal;
  if (segment.kind == Kind::kSyn || segment.kind == Kind::kDatagram || segment.kind == Kind::kEchoRequest) {
    const bool echo = segment.kind == Kind::kEchoRequest;
    refusal = make_unreachable(segment.ipv6, code_of(reason, segment.ipv6),
                               echo ? Reader{segment.bytes.subspan(6)}.u16() : segment.destination_port,
                               segment.source_port, segment.protocol);
  } else if (segment.protocol == Protocol::kTcp && segment.kind != Kind::kReset) {
    storage.clear();
    if (const auto header = parse_tcp_header(segment.bytes)) append_reset(*header, storage);
    refusal = parse_segment(segment.ipv6, Protocol::kTcp, storage);
  }
  if (refusal) refusal->far = segment.far;
  return refusal;
}

std::size_t checksum_offset(Protocol protocol) {
  if (protocol == Protocol::kTcp) return kTcpChecksumOffset;
  return protocol == Protocol::kUdp ? 6 : 2;
}

void append_normalised(const Segment& segment, Bytes& out) {
  const std::size_t start = out.size();
  if (segment.protocol == Protocol::kTcp) {
    append_normalised_tcp(segment.bytes, out);
  } else {
    append(out, segment.bytes);
  }
  SpanWriter{MutableBytes{out}.subspan(start + checksum_offset(segment.protocol))}.u16(0);
}

void carry(const Segment& segment, Bytes& out) {
  const unsigned content = segment.is_error() ? kUnreachableContent : static_cast<unsigned>(segment.protocol);
  const unsigned form = kVersionBits | (segment.far ? kFarBit : 0) | (segment.ipv6 ? kIpv6Bit : 0) | content;
  out.reserve(carried_header_size(segment) + std::max(segment.bytes.size(), kUnreachableSize));
  out.assign(1, static_cast<std::uint8_t>(form));
  if (segment.far) append(out, segment.far->octets());
  if (!segment.is_error()) return append_normalised(segment, out);
  ByteArray<kUnreachableSize> fields{};
  SpanWriter writer{fields};
  writer.u8(segment.code).u8(static_cast<unsigned>(segment.about));
  writer.u16(segment.about == Protocol::kIcmp ? segment.echo_number : segment.source_port);
  append(out, writer.u16(segment.destination_port).written());
}

Bytes carry(const Segment& segment) {
  Bytes out;
  carry(segment, out);
  return out;
}

std::size_t carried_header_size(const Segment& segment) {
  return 1 + (segment.far ? segment.far->octets().size() : 0);
}

std::optional<Segment> parse_carried(ByteView carried) {
  Reader reader{carried};
  const unsigned form = reader.u8();
  if ((form & ~(kFarBit | kIpv6Bit | kContentMask)) != kVersionBits) return std::nullopt;
  const bool ipv6 = (form & kIpv6Bit) != 0;
  const auto far = (form & kFarBit) != 0 ? std::optional{read_far_address(ipv6, reader)} : std::nullopt;
  if (!reader.ok()) return std::nullopt;
  const unsigned content = form & kContentMask;
  auto segment = content == kUnreachableContent
                     ? read_unreachable(ipv6, reader)
                     : parse_segment(ipv6, static_cast<Protocol>(content), reader.rest());
  if (segment) segment->far = far;
  return segment;
}

}  // namespace spindrift
