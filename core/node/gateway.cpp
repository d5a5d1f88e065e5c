#include "core/node/gateway.hpp"

namespace spindrift {

void Gateway::to_session(const IpPacket& packet, FlowTable& flows, Transport& transport) {
  const Flow* flow = flows.outbound(packet, now_);
  if (flow == nullptr) return context_.drops.count(Drop::kFiltered);
  carry(packet.segment, buffer_);
  const bool queued = packet.segment.protocol == Protocol::kTcp
                          ? transport.send_ordered(flow->id, buffer_)
                          : transport.send_unordered(now_, flow->id, buffer_);
  if (!queued) context_.drops.count(Drop::kCongested);
}

void Gateway::from_session(ByteView carried, FlowTable& flows, const Transport& transport,
                           const Addressing& addressing) {
  const std::optional<Segment> segment = parse_carried(carried);
  if (!segment) return context_.drops.count(Drop::kBadPacket);
  const Flow* flow = flows.inbound(*segment, now_);
  if (flow == nullptr) return context_.drops.count(Drop::kFiltered);
  const Addresses addresses = addressing(segment->ipv6, *flow);
  const Segment local =
      addresses.redirects != nullptr ? addresses.redirects->inward(*segment, redirected_) : *segment;
  if (!build_ip(local, addresses.source, addresses.destination, buffer_))
    return context_.drops.count(Drop::kBadPacket);
  // The session never drops a TCP segment, so the local sender is held back by its window instead.
  clamp_window(*flow, buffer_, transport.useful_window());
  write_(buffer_, 0);
}

void Gateway::refuse(const IpPacket& packet, UnreachableReason reason) {
  context_.drops.count(reason == UnreachableReason::kNoRoute ? Drop::kUnreachable : Drop::kProhibited);
  if (build_unreachable(packet, reason, buffer_)) write_(buffer_, 0);
}

}  // namespace spindrift
