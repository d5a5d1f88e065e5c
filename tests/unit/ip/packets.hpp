#pragma once

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/ip/checksum.hpp"
#include "core/ip/packet.hpp"
#include "core/ip/tcp.hpp"

// Packets as a kernel would make them, written without the code under test.
namespace spindrift::test {

inline IpAddress host(bool ipv6, unsigned number) {
  return IpAddress::parse((ipv6 ? "fd00::" : "10.0.0.") + std::to_string(number)).value();
}

inline Bytes tcp(unsigned from, unsigned to, unsigned flags, const Bytes& options = {},
                 const Bytes& data = {}, unsigned window = 60000, std::uint32_t sequence = 1000,
                 std::uint32_t acknowledged = 2000) {
  Writer writer;
  writer.u16(from)
      .u16(to)
      .u32(sequence)
      .u32((flags & kTcpAck) != 0 ? acknowledged : 0)
      .u8((5 + options.size() / 4) << 4U);
  return writer.u8(flags).u16(window).u16(0xbeef).u16(0).bytes(options).bytes(data).finish();
}

inline Bytes udp(unsigned from, unsigned to, const Bytes& data = {}) {
  return Writer{}.u16(from).u16(to).u16(8 + data.size()).u16(0xbeef).bytes(data).finish();
}

inline Bytes icmp(unsigned type, unsigned code, unsigned identifier, const Bytes& data = {}) {
  return Writer{}.u8(type).u8(code).u16(0xbeef).u16(identifier).u16(0).bytes(data).finish();
}

// `mark` fills the fields that tell senders apart.
inline Bytes ip(const IpAddress& from, const IpAddress& to, unsigned protocol, const Bytes& payload,
                unsigned mark = 7) {
  Writer writer;
  if (from.is_v4()) {
    writer.u8(0x45).u8(mark).u16(20 + payload.size()).u16(mark).u16(0).u8(mark).u8(protocol).u16(0);
  } else {
    writer.u8(0x60).integer(mark, 3).u16(payload.size()).u8(protocol).u8(mark);
  }
  return writer.bytes(from.octets()).bytes(to.octets()).bytes(payload).finish();
}

// What the kernel makes of a packet that is written with a segment size.
inline Bytes with_checksum_finished(Bytes packet) {
  const MutableBytes segment = MutableBytes{packet}.subspan(packet[0] >> 4U == 6 ? 40 : 20);
  SpanWriter{segment.subspan(16)}.u16(Checksum{}.add(segment).value());
  return packet;
}

inline bool sums_to_ones(ByteView bytes) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] * 256 : bytes[i];
  return sum % 0xffff == 0;
}

inline bool checksums_hold(ByteView packet) {
  const bool ipv6 = packet[0] >> 4U == 6;
  const ByteView payload = packet.subspan(ipv6 ? 40 : 20);
  const unsigned protocol = packet[ipv6 ? 6 : 9];
  Writer covered;
  if (protocol != 1)
    covered.bytes(ipv6 ? packet.subspan(8, 32) : packet.subspan(12, 8)).u16(protocol).u16(payload.size());
  return (ipv6 || sums_to_ones(packet.first(20))) && sums_to_ones(covered.bytes(payload).view());
}

}  // namespace spindrift::test
