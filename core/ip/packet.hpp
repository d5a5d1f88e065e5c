#pragma once

#include <functional>

#include "core/base/address.hpp"
#include "core/ip/segment.hpp"

namespace spindrift {

// Writes to an interface. A non-zero `segment_size` marks a TCP packet whose checksum covers only the pseudo-
// header: the kernel finishes it, and splits the data into segments of that size, if the packet travels on.
using PacketWriter = std::function<void(ByteView packet, std::uint16_t segment_size)>;

// A packet from the TUN. It borrows the bytes that it was parsed from.
struct IpPacket {
  IpAddress source;  // Of an ICMP error: the host that was not reached, and not the router that says so.
  IpAddress destination;
  Segment segment;
  ByteView bytes;  // The whole packet.
};

// Refuses fragments, extension headers, bad lengths, and all but TCP, UDP, ICMP echoes and ICMP
// errors about these that say "unreachable" or "too big".
std::optional<IpPacket> parse_ip(ByteView bytes);

// Replaces the contents of `out` with a packet for the TUN: TTL 64, DF, id 0, true checksums, and TCP
// normalised, since a peer could offer timestamps to read our clock. False, with `out` empty, if an address
// is not of the segment's family or the packet would be too long.
// An unreachable about a SYN quotes `syn_sequence`, without which TCP would not believe it.
bool build_ip(const Segment& segment, const IpAddress& source, const IpAddress& destination, Bytes& out,
              std::uint32_t syn_sequence = 0);
// The same for TCP alone, with the checksum that a PacketWriter wants beside a segment size. That one does
// not depend on the segment's bytes, so they may still be changed.
bool build_partial_tcp(const Segment& segment, const IpAddress& source, const IpAddress& destination,
                       Bytes& out);
// Makes the length, and in IPv4 the checksum, of an IP header true again.
void refresh_ip_header(MutableBytes packet);

// Replaces the contents of `out` with the ICMP error that fails a local program's attempt at once. False,
// with `out` empty, where none is allowed: for another error, or unless both addresses name single hosts.
bool build_unreachable(const IpPacket& offending, UnreachableReason reason, Bytes& out);

}  // namespace spindrift
