#pragma once

#include <optional>

#include "core/base/address.hpp"

// What crosses the overlay of an IP packet. The IP header never does, so no address, TTL, id, TOS or flow
// label can leak. The carried form is one byte, then the transport segment with a zero checksum:
//
//   bits 7-4  version (1)      bit 3  a far address follows the byte
//   bit 2     IPv6             bits 1-0  0 TCP, 1 UDP, 2 ICMP echo, 3 ICMP unreachable
//
// An unreachable is just its code (1), what it is about (1), source port (2) and destination port (2).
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
    kUnreachable,  // It has the ports that a reply to the refused packet would have.
    kTooBig,       // Likewise. It is never carried: whoever reads it sends smaller packets.
  };

  bool ipv6 = false;
  Protocol protocol = Protocol::kTcp;
  Kind kind = Kind::kStream;
  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  ByteView bytes;         // Transport header and payload. Empty in an error.
  std::uint8_t code = 0;  // Of an unreachable, in its family's numbering.
  // Of an error: the protocol of the packet that it is about, and that packet's number if it was an echo.
  Protocol about = Protocol::kUdp;
  std::uint16_t echo_number = 0;
  std::uint16_t mtu = 0;  // Of a "too big".
  // In a session with an exit: the host on the internet that it goes to or comes from.
  std::optional<IpAddress> far{};

  [[nodiscard]] bool is_error() const { return kind == Kind::kUnreachable || kind == Kind::kTooBig; }
  [[nodiscard]] Protocol flow_protocol() const { return is_error() ? about : protocol; }
  [[nodiscard]] bool continues_connection() const { return kind == Kind::kStream || kind == Kind::kFin; }
  [[nodiscard]] bool has_syn() const { return kind == Kind::kSyn || kind == Kind::kSynAck; }
};

// Reads TCP, UDP or an ICMP echo. Checksums are not checked: the kernel or the session vouches for the bytes.
std::optional<Segment> parse_segment(bool ipv6, Protocol protocol, ByteView bytes);

// Refuses codes that do more than refuse, such as "fragmentation needed". For an echo, its number takes the
// place of the source port.
std::optional<Segment> make_unreachable(bool ipv6, std::uint8_t code, std::uint16_t source_port,
                                        std::uint16_t destination_port, Protocol about = Protocol::kUdp);

enum class UnreachableReason : std::uint8_t { kNoRoute, kProhibited };
std::uint8_t code_of(UnreachableReason reason, bool ipv6);

// The answer that fails the sender at once, with the same far address: a reset, which borrows `storage`, for
// a TCP connection under way, or else an unreachable. Nothing for what is itself a refusal or an echo reply.
std::optional<Segment> refusal_of(const Segment& segment, UnreachableReason reason, Bytes& storage);

// Appends the segment with a zero checksum (a true one reveals the sum of the addresses), and TCP normalised.
void append_normalised(const Segment& segment, Bytes& out);
std::size_t checksum_offset(Protocol protocol);

// The second form replaces the contents of `out` and reuses its storage.
Bytes carry(const Segment& segment);
void carry(const Segment& segment, Bytes& out);

// Where the transport segment begins in the carried form.
std::size_t carried_header_size(const Segment& segment);

std::optional<Segment> parse_carried(ByteView carried);

}  // namespace spindrift
