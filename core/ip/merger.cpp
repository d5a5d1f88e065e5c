#include "core/ip/merger.hpp"

#include <algorithm>

#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {

// A larger one gains too little to be worth copying.
constexpr std::size_t kLargestToJoin = kMaxSegmentSize / 2;

std::optional<TcpHeader> plain_data_in(const Segment& segment) {
  if (segment.protocol != Protocol::kTcp || segment.bytes.size() > kLargestToJoin) return std::nullopt;
  const auto header = parse_tcp_header(segment.bytes);
  const bool plain = header && (header->flags | kTcpPush) == (kTcpAck | kTcpPush) && !header->data.empty();
  return plain ? header : std::nullopt;
}

}  // namespace

void Merger::add(const IpPacket& packet) {
  const std::optional<TcpHeader> header = plain_data_in(packet.segment);
  if (header && continues(packet, *header)) {
    held_[tcp_start_ + kTcpFlagsOffset] |= header->flags;
    return append(held_, header->data);
  }
  flush();
  if (!header) return on_packet_(packet);
  append(held_, packet.bytes);
  tcp_start_ = packet.bytes.size() - packet.segment.bytes.size();
  source_ = packet.source;
  destination_ = packet.destination;
}

bool Merger::continues(const IpPacket& packet, const TcpHeader& next) const {
  if (held_.empty() || packet.source != source_ || packet.destination != destination_) return false;
  const auto held = parse_tcp_header(ByteView{held_}.subspan(tcp_start_));
  return held && held->source_port == next.source_port && held->destination_port == next.destination_port &&
         static_cast<std::uint32_t>(held->sequence + held->data.size()) == next.sequence &&
         held->acknowledgement == next.acknowledgement && held->window == next.window &&
         std::ranges::equal(held->options, next.options) &&
         held->data.size() + next.data.size() <= kMaxSegmentSize;
}

void Merger::flush() {
  if (held_.empty()) return;
  refresh_ip_header(held_);
  if (const std::optional<IpPacket> packet = parse_ip(held_)) on_packet_(*packet);
  held_.clear();
}

}  // namespace spindrift
