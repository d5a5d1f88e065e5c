#include "core/ip/segment.hpp"

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {
using Kind = Segment::Kind;

constexpr unsigned kVersionBits = 0x10;
constexpr unsigned kIpv6Bit = 0x04;
constexpr unsigned kContentMask = 0x03;
constexpr unsigned kUnreachableContent = 3;  // The others are the values of Protocol.
constexpr std::size_t kUnreachableSize = 5;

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

}  // namespace

std::optional<Segment> parse_segment(bool ipv6, Protocol protocol, ByteView bytes) {
  if (bytes.size() > kMaxIpPacketSize - ip_header_size(ipv6)) return std::nullopt;
  const Segment segment{.ipv6 = ipv6, .protocol = protocol, .bytes = bytes};
  if (protocol == Protocol::kTcp) return parse_tcp(segment);
  return protocol == Protocol::kUdp ? parse_udp(segment) : parse_echo(segment);
}

std::optional<Segment> make_unreachable(bool ipv6, std::uint8_t code, std::uint16_t source_port,
                                        std::uint16_t destination_port) {
  // No such network, host, protocol or port, or prohibited (RFC 792, RFC 1812, RFC 4443).
  const bool refusal = ipv6 ? code <= 6 : code <= 3 || code == 9 || code == 10 || code == 13;
  if (!refusal || source_port == 0 || destination_port == 0) return std::nullopt;
  return Segment{.ipv6 = ipv6,
                 .protocol = Protocol::kIcmp,
                 .kind = Kind::kUnreachable,
                 .source_port = source_port,
                 .destination_port = destination_port,
                 .code = code};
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
  const unsigned form = kVersionBits | (segment.ipv6 ? kIpv6Bit : 0);
  if (segment.kind == Kind::kUnreachable) {
    out.resize(1 + kUnreachableSize);
    SpanWriter writer{out};
    writer.u8(form | kUnreachableContent).u8(segment.code);
    writer.u16(segment.source_port).u16(segment.destination_port);
    return;
  }
  out.reserve(1 + segment.bytes.size());
  out.assign(1, static_cast<std::uint8_t>(form | static_cast<unsigned>(segment.protocol)));
  append_normalised(segment, out);
}

Bytes carry(const Segment& segment) {
  Bytes out;
  carry(segment, out);
  return out;
}

std::optional<Segment> parse_carried(ByteView carried) {
  Reader reader{carried};
  const unsigned form = reader.u8();
  if ((form & ~(kIpv6Bit | kContentMask)) != kVersionBits) return std::nullopt;
  const bool ipv6 = (form & kIpv6Bit) != 0;
  const unsigned content = form & kContentMask;
  if (content != kUnreachableContent)
    return parse_segment(ipv6, static_cast<Protocol>(content), reader.rest());
  const std::uint8_t code = reader.u8();
  const std::uint16_t source_port = reader.u16();
  const std::uint16_t destination_port = reader.u16();
  if (!reader.done()) return std::nullopt;
  return make_unreachable(ipv6, code, source_port, destination_port);
}

}  // namespace spindrift
