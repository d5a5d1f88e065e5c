#pragma once

#include <optional>

#include "core/base/address.hpp"

// What crosses the overlay of an IP packet. The IP header never does, so no address, TTL, id, TOS or flow
// label can leak. The carried form is one byte, then the transport segment with a zero checksum:
//
//   bits 7-4  version (1)      bit 3  a far address follows (reserved: refused)
//   bit 2     IPv6             bits 1-0  0 TCP, 1 UDP, 2 ICMP echo, 3 ICMP unreachable
//
// An unreachable is just its code (1), source port (2) and destination port (2).
namespace spindrift {

inline constexpr std::size_t kMaxIpPacketSize = 65535;

constexpr std::size_t ip_header_size(bool ipv6) { return ipv6 ? 40 : 20; }

// A checked transport segment. It borrows the bytes that it was parsed from.
struct Segment {
  enum class Kind : std::uint8_t {
    kSyn,
    kSynAck,
    kStream,  // Any TCP segment without SYN, FIN or RST.
    kFin,
    kReset,
    kDatagram,
    kEchoRequest,  // The identifier is the source port; the other port is 0.
    kEchoReply,    // The identifier is the destination port.
    kUnreachable,  // About a UDP datagram, with the ports that a reply to it would have.
  };

  bool ipv6 = false;
  Protocol protocol = Protocol::kTcp;
  Kind kind = Kind::kStream;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  ByteView bytes;         // Transport header and payload. Empty in an unreachable.
  std::uint8_t code = 0;  // Of an unreachable, in its family's numbering.

  [[nodiscard]] bool has_syn() const { return kind == Kind::kSyn || kind == Kind::kSynAck; }
};

// Reads TCP, UDP or an ICMP echo. Checksums are not checked: the kernel or the session vouches for the bytes.
std::optional<Segment> parse_segment(bool ipv6, Protocol protocol, ByteView bytes);

// Refuses codes that do more than refuse, such as "fragmentation needed".
std::optional<Segment> make_unreachable(bool ipv6, std::uint8_t code, std::uint16_t source_port,
                                        std::uint16_t destination_port);

// Appends the segment with a zero checksum (a true one reveals the sum of the addresses), and TCP normalised.
void append_normalised(const Segment& segment, Bytes& out);
std::size_t checksum_offset(Protocol protocol);

// The second form replaces the contents of `out` and reuses its storage.
Bytes carry(const Segment& segment);
void carry(const Segment& segment, Bytes& out);

std::optional<Segment> parse_carried(ByteView carried);

}  // namespace spindrift
