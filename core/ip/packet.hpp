#pragma once

#include <functional>

#include "core/base/address.hpp"
#include "core/ip/segment.hpp"

namespace spindrift {

// Writes to an interface. A TCP segment with more data than a non-zero `segment_size` is split by the kernel.
using PacketWriter = std::function<void(ByteView packet, std::uint16_t segment_size)>;

// A packet from the TUN. It borrows the bytes that it was parsed from.
struct IpPacket {
  IpAddress source;
  IpAddress destination;
  Segment segment;
  ByteView bytes;  // The whole packet.
};

// Refuses fragments, extension headers, bad lengths, and all but TCP, UDP, ICMP echoes and ICMP
// destination-unreachable about a UDP datagram.
std::optional<IpPacket> parse_ip(ByteView bytes);

// Replaces the contents of `out` with a packet for the TUN: TTL 64, DF, id 0, true checksums, and TCP
// normalised, since a peer could offer timestamps to read our clock. False, with `out` empty, if an address
// is not of the segment's family or the packet would be too long.
bool build_ip(const Segment& segment, const IpAddress& source, const IpAddress& destination, Bytes& out);

enum class UnreachableReason : std::uint8_t { kNoRoute, kProhibited };

// Replaces the contents of `out` with the ICMP error that fails a local program's attempt at once. False,
// with `out` empty, where none is allowed: for another error, or unless both addresses name single hosts.
bool build_unreachable(const IpPacket& offending, UnreachableReason reason, Bytes& out);

}  // namespace spindrift
