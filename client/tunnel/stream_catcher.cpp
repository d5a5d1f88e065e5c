#include "client/tunnel/stream_catcher.hpp"

#include "core/base/writer.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {

// A dial may need a look-up first, and then has a patience of its own.
constexpr Duration kTimeToDial = 2min;
constexpr Duration kTimeToClaim = 15s;
// The listener probes a silent connection more often than this.
constexpr Duration kCaughtIdleLife = 30min;
constexpr Duration kCaughtLinger = 5s;
constexpr Duration kCaughtSweepInterval = 5s;
constexpr std::uint16_t kDefaultSegmentSize = 536;

TcpHeader tcp_header_of(const Segment& segment) {
  return parse_tcp_header(segment.bytes).value_or(TcpHeader{});
}

}  // namespace

StreamCatcher::StreamCatcher(Context& context, const AddressPlan& plan, PacketWriter write, Dial dial)
    : context_{context},
      plan_{plan},
      write_{std::move(write)},
      dial_{std::move(dial)},
      // The kernel may remember connections of an earlier run.
      last_port_{static_cast<std::uint16_t>(context.random.u64())} {}

void StreamCatcher::catch_packet(Instant now, const IpPacket& packet) {
  now_ = now;
  const Segment& segment = packet.segment;
  if (segment.protocol != Protocol::kTcp) return refuse(packet, ErrandAnswer::Status::kProhibited);
  const Ends ends{{packet.source, segment.source_port}, {packet.destination, segment.destination_port}};
  const auto known = ports_.find(ends);
  const auto found = known != ports_.end() ? flows_.find(known->second) : flows_.end();
  const bool is_syn = segment.kind == Segment::Kind::kSyn;
  if (found == flows_.end()) return is_syn ? begin(packet, ends) : reset(packet);
  Caught& flow = found->second;
  if (is_syn && tcp_header_of(segment).sequence != flow.first_sequence) {
    forget(found);
    return begin(packet, ends);
  }
  if (!flow.syn.empty()) return;
  note(flow, segment, flow.program_ended);
  to_listener(segment, found->first);
}

bool StreamCatcher::take_return(Instant now, const IpPacket& packet) {
  const Segment& segment = packet.segment;
  if (packet.destination != plan_.catcher(segment.ipv6)) return false;
  now_ = now;
  const auto found = flows_.find(segment.destination_port);
  if (segment.protocol != Protocol::kTcp) {
    refuse(packet, ErrandAnswer::Status::kUnreachable);
  } else if (found == flows_.end() || !found->second.syn.empty() || segment.source_port != listener_ ||
             packet.source != plan_.own(!found->second.ends.first.address.is_v4())) {
    reset(packet);
  } else {
    Caught& flow = found->second;
    note(flow, segment, flow.listener_ended);
    write(segment, flow.ends.second, flow.ends.first, flow.segment_size);
  }
  return true;
}

void StreamCatcher::begin(const IpPacket& syn, const Ends& ends) {
  if (listener_ == 0 || flows_.size() >= kMostFlows) return refuse(syn, ErrandAnswer::Status::kBusy);
  ++last_port_;
  while (last_port_ == 0 || flows_.contains(last_port_)) ++last_port_;
  const std::uint16_t port = last_port_;
  const std::uint64_t serial = ++last_serial_;
  const TcpHeader header = tcp_header_of(syn.segment);
  Caught flow{ends,
              now_ + kTimeToDial,
              serial,
              {},
              header.sequence,
              std::max(syn_options_of(header).segment_size.value_or(0), kDefaultSegmentSize)};
  // Built anew, it has no data, and so a small size.
  if (!build_ip(syn.segment, syn.source, syn.destination, flow.syn)) return;
  flows_.emplace(port, std::move(flow));
  ports_.emplace(ends, port);
  dial_(ends.second.address, ends.second.port,
        [self = std::weak_ptr{self_}, port, serial](const ErrandAnswer& answer,
                                                    std::unique_ptr<Conduit> conduit) {
          if (const auto alive = self.lock())
            (*alive)->on_answer(port, serial, answer.status, std::move(conduit));
        });
}

void StreamCatcher::on_answer(std::uint16_t port, std::uint64_t serial, ErrandAnswer::Status status,
                              std::unique_ptr<Conduit> conduit) {
  const auto found = flows_.find(port);
  if (found == flows_.end() || found->second.serial != serial) return;
  const Bytes bytes = std::exchange(found->second.syn, {});
  const std::optional<IpPacket> syn = parse_ip(bytes);
  if (!syn || !conduit) {
    forget(found);
    if (syn) refuse(*syn, status);
    return;
  }
  found->second.conduit = std::move(conduit);
  found->second.expires = now_ + kTimeToClaim;
  to_listener(syn->segment, port);
}

std::unique_ptr<Conduit> StreamCatcher::claim(const Endpoint& peer) {
  const auto found = flows_.find(peer.port);
  if (found == flows_.end() || !found->second.conduit) return nullptr;
  Caught& flow = found->second;
  if (peer.address != plan_.catcher(!flow.ends.first.address.is_v4())) return nullptr;
  flow.claimed = true;
  flow.expires = now_ + kCaughtIdleLife;
  return std::move(flow.conduit);
}

void StreamCatcher::note(Caught& flow, const Segment& segment, bool& side_ended) const {
  if (segment.kind == Segment::Kind::kFin) side_ended = true;
  if (segment.kind == Segment::Kind::kReset) flow.program_ended = flow.listener_ended = true;
  if (flow.program_ended && flow.listener_ended) {
    flow.expires = now_ + kCaughtLinger;
  } else if (flow.claimed) {
    flow.expires = now_ + kCaughtIdleLife;
  }
}

void StreamCatcher::to_listener(const Segment& segment, std::uint16_t port) {
  write(segment, {plan_.catcher(segment.ipv6), port}, {plan_.own(segment.ipv6), listener_}, kMaxSegmentSize);
}

// The program may be in a container, behind a link that takes only segments of the size that it asked for.
void StreamCatcher::write(const Segment& segment, const Endpoint& from, const Endpoint& to,
                          std::uint16_t segment_size) {
  if (!build_partial_tcp(segment, from.address, to.address, packet_))
    return context_.drops.count(Drop::kBadPacket);
  SpanWriter{MutableBytes{packet_}.subspan(ip_header_size(segment.ipv6))}.u16(from.port).u16(to.port);
  write_(packet_, segment_size);
}

void StreamCatcher::refuse(const IpPacket& packet, ErrandAnswer::Status status) {
  if (status == ErrandAnswer::Status::kRefused) return reset(packet);
  const bool prohibited = status == ErrandAnswer::Status::kProhibited;
  context_.drops.count(prohibited ? Drop::kProhibited : Drop::kUnreachable);
  if (build_unreachable(packet, prohibited ? UnreachableReason::kProhibited : UnreachableReason::kNoRoute,
                        packet_))
    write_(packet_, 0);
}

void StreamCatcher::reset(const IpPacket& packet) {
  if (packet.segment.kind == Segment::Kind::kReset) return;
  Bytes bytes;
  append_reset(tcp_header_of(packet.segment), bytes);
  const std::optional<Segment> segment = parse_segment(packet.segment.ipv6, Protocol::kTcp, bytes);
  if (segment && build_ip(*segment, packet.destination, packet.source, packet_)) write_(packet_, 0);
}

StreamCatcher::Flows::iterator StreamCatcher::forget(Flows::iterator flow) {
  ports_.erase(flow->second.ends);
  return flows_.erase(flow);
}

Instant StreamCatcher::poll(Instant now) {
  now_ = now;
  if (flows_.empty()) return kNever;
  if (now < next_sweep_) return next_sweep_;
  for (auto at = flows_.begin(); at != flows_.end();)
    at = now >= at->second.expires ? forget(at) : std::next(at);
  return next_sweep_ = now + kCaughtSweepInterval;
}

}  // namespace spindrift
