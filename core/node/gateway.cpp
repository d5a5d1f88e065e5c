#include "core/node/gateway.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kInternetMtu = 1500;
constexpr std::uint16_t kUsualSynWindow = 64240;
constexpr FlowId kNoFlow = 0;
static_assert(1 + 16 + 60 + kMaxSegmentSize <= Lanes::kMostPacketSize);

std::uint16_t data_within(std::size_t mtu, bool ipv6, std::size_t tcp_header_size) {
  return static_cast<std::uint16_t>(mtu - ip_header_size(ipv6) - tcp_header_size);
}

std::size_t payload_size(const Segment& segment) {
  constexpr std::size_t kUdpOrEchoHeader = 8;
  if (segment.is_error()) return 0;
  return segment.bytes.size() -
         (segment.protocol == Protocol::kTcp ? tcp_header_size(segment.bytes) : kUdpOrEchoHeader);
}

// What every host takes (RFC 9293, section 3.7.1), unless the local end has said otherwise.
std::size_t mtu_for_tcp(const Flow& flow, bool ipv6) {
  if (flow.local_mtu != 0) return flow.local_mtu;
  return ipv6 ? 1280 : 576;
}

}  // namespace

std::optional<IpPacket> Gateway::from_interface(ByteView bytes) {
  std::optional<IpPacket> packet = parse_ip(bytes);
  if (packet) return packet;
  Reassembler::Result result = fragments_.add(now_, bytes);
  if (result.accepted && result.whole.empty()) return std::nullopt;
  reassembled_ = std::move(result.whole);
  packet = parse_ip(reassembled_);
  if (!packet) drop(Drop::kBadPacket);
  return packet;
}

bool Gateway::to_session(const IpPacket& packet, FlowTable& flows, Transport& transport,
                         std::size_t most_window) {
  Flow* flow = flows.outbound(packet, now_);
  if (flow == nullptr) {
    if (flows.is_stray(packet)) reset(packet);
    return drop(Drop::kFiltered);
  }
  if (packet.segment.kind == Segment::Kind::kTooBig) return false;  // The flow has taken note.
  Segment segment = packet.segment;
  context_.payload.sent += payload_size(segment);
  if (flows.has_far_addresses()) segment.far = flow->far;
  if (segment.protocol == Protocol::kTcp)
    return send_tcp(segment, *flow, !flows.is_at_exit(), transport, most_window);
  carry(segment, buffer_);
  return send_carried(segment.flow_protocol(), flow->id, transport);
}

bool Gateway::send_tcp(Segment segment, Flow& flow, bool hidden, Transport& transport,
                       std::size_t most_window) {
  const std::size_t header_size = tcp_header_size(segment.bytes);
  flow.awaited = Reader{segment.bytes.subspan(8)}.u32();
  const bool has_data = !segment.has_syn() && segment.kind != Segment::Kind::kReset;
  const ByteView data = has_data ? segment.bytes.subspan(header_size) : ByteView{};
  segment.bytes = segment.bytes.first(header_size);
  std::size_t offset = 0;
  do {
    const ByteView piece = data.subspan(offset, std::min<std::size_t>(data.size() - offset, kMaxSegmentSize));
    carry(segment, buffer_);
    const MutableBytes header = MutableBytes{buffer_}.subspan(carried_header_size(segment));
    fit_header_to_piece(header, offset, offset + piece.size() == data.size());
    if (hidden) flow.mask.hide(header, context_.random);
    // The peer need not know the local MTU, since what it sends is split on arrival. A SYN's window is a
    // multiple of the MSS, and the next segment replaces it.
    if (hidden && segment.has_syn()) set_segment_size(header, kMaxSegmentSize);
    if (hidden && segment.kind == Segment::Kind::kSyn)
      SpanWriter{header.subspan(kTcpWindowOffset)}.u16(kUsualSynWindow);
    clamp_window(header, flow.local_window_scale, most_window);
    append(buffer_, piece);
    if (!send_carried(Protocol::kTcp, flow.id, transport)) return false;
    offset += piece.size();
  } while (offset < data.size());
  return true;
}

bool Gateway::send_carried(Protocol protocol, FlowId flow, Transport& transport) {
  const bool queued = protocol == Protocol::kTcp ? transport.send_ordered(flow, buffer_)
                                                 : transport.send_unordered(now_, flow, buffer_);
  return queued || drop(Drop::kCongested);
}

bool Gateway::from_session(ByteView carried, FlowTable& flows, Transport& transport,
                           const Addressing& addressing) {
  const std::optional<Segment> segment = parse_carried(carried);
  return segment ? from_session(*segment, flows, transport, addressing) : drop(Drop::kBadPacket);
}

bool Gateway::from_session(const Segment& segment, FlowTable& flows, Transport& transport,
                           const Addressing& addressing, std::size_t most_window) {
  if (segment.far.has_value() != flows.has_far_addresses()) return drop(Drop::kBadPacket);
  Flow* flow = flows.inbound(segment, now_);
  if (flow == nullptr) {
    if (flows.is_stray(segment)) answer(segment, transport, UnreachableReason::kNoRoute);
    return drop(Drop::kFiltered);
  }
  context_.payload.received += payload_size(segment);
  const Addresses addresses = addressing(segment.ipv6, *flow);
  const Segment local =
      addresses.redirects != nullptr ? addresses.redirects->inward(segment, borrowed_) : segment;
  if (local.protocol != Protocol::kTcp)
    return write_other(local, addresses, *flow, flows.has_far_addresses());
  // The session never drops a TCP segment, so the local sender is held back by its window instead.
  return write_tcp(local, addresses, *flow, !flows.is_at_exit(),
                   std::min(most_window, transport.useful_window()));
}

bool Gateway::write_tcp(const Segment& segment, const Addresses& addresses, Flow& flow, bool hidden,
                        std::size_t most_window) {
  if (!build_partial_tcp(segment, addresses.source, addresses.destination, buffer_))
    return drop(Drop::kBadPacket);
  const MutableBytes tcp = MutableBytes{buffer_}.subspan(ip_header_size(segment.ipv6));
  if (hidden) flow.mask.restore(tcp, context_.random);
  if (!hidden && segment.has_syn())
    set_segment_size(tcp, data_within(kInternetMtu, segment.ipv6, kTcpFixedSize));
  clamp_window(tcp, flow.peer_window_scale, most_window);
  write_(buffer_, data_within(mtu_for_tcp(flow, segment.ipv6), segment.ipv6, tcp_header_size(tcp)));
  return true;
}

bool Gateway::write_other(const Segment& segment, const Addresses& addresses, const Flow& flow,
                          bool may_travel) {
  if (!build_ip(segment, addresses.source, addresses.destination, buffer_, flow.mask.initial()))
    return drop(Drop::kBadPacket);
  if (may_travel || flow.local_mtu != 0) {
    write_to_fit(buffer_, flow.local_mtu != 0 ? flow.local_mtu : kInternetMtu, context_.random, write_);
  } else {
    write_(buffer_, 0);
  }
  return true;
}

void Gateway::refuse(const IpPacket& packet, UnreachableReason reason) {
  drop(reason == UnreachableReason::kNoRoute ? Drop::kUnreachable : Drop::kProhibited);
  if (build_unreachable(packet, reason, buffer_)) write_(buffer_, 0);
}

void Gateway::reset(const IpPacket& packet) {
  const auto refusal = refusal_of(packet.segment, UnreachableReason::kNoRoute, borrowed_);
  if (!refusal || refusal->kind != Segment::Kind::kReset) return;
  if (build_ip(*refusal, packet.destination, packet.source, buffer_)) write_(buffer_, 0);
}

void Gateway::refuse(const Segment& segment, Transport& transport, UnreachableReason reason) {
  drop(reason == UnreachableReason::kNoRoute ? Drop::kUnreachable : Drop::kProhibited);
  answer(segment, transport, reason);
}

void Gateway::reset_all(FlowTable& flows, const Addressing& addressing) {
  flows.reset_all([&](const Segment& reset, const Flow& flow) {
    const Addresses addresses = addressing(reset.ipv6, flow);
    if (build_ip(reset, addresses.source, addresses.destination, buffer_)) write_(buffer_, 0);
  });
}

void Gateway::answer(const Segment& segment, Transport& transport, UnreachableReason reason) {
  const auto refusal = refusal_of(segment, reason, borrowed_);
  if (!refusal) return;
  carry(*refusal, buffer_);
  send_carried(refusal->flow_protocol(), kNoFlow, transport);
}

bool Gateway::drop(Drop reason) {
  context_.drops.count(reason);
  return false;
}

}  // namespace spindrift
