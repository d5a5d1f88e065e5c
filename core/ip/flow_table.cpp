#include "core/ip/flow_table.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/ip/checksum.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {
using Kind = Segment::Kind;

bool only_from_opener(Kind kind) { return kind == Kind::kSyn || kind == Kind::kEchoRequest; }
bool only_from_answerer(Kind kind) { return kind == Kind::kSynAck || kind == Kind::kEchoReply; }

std::optional<std::uint8_t> offered_scale(const Segment& syn) {
  const auto header = parse_tcp_header(syn.bytes);
  return header ? syn_options_of(*header).window_scale : std::nullopt;
}

}  // namespace

Flow* FlowTable::outbound(const IpPacket& packet, Instant now) {
  return pass(packet.segment, Side::kLocal, policy_ ? IpAddress{} : packet.source, now);
}

Flow* FlowTable::inbound(const Segment& segment, Instant now) { return pass(segment, Side::kPeer, {}, now); }

FlowTable::Key FlowTable::key_of(const Segment& segment, Side from) {
  const Protocol protocol = segment.kind == Kind::kUnreachable ? Protocol::kUdp : segment.protocol;
  const Key local_port = from == Side::kLocal ? segment.source_port : segment.destination_port;
  const Key peer_port = from == Side::kLocal ? segment.destination_port : segment.source_port;
  return static_cast<Key>(segment.ipv6) << 40U | static_cast<Key>(protocol) << 32U | local_port << 16U |
         peer_port;
}

// TCP may open a flow in mid-stream, so that a connection outlives an eviction or a session.
bool FlowTable::may_open(const Segment& segment) const {
  if (segment.kind == Kind::kUnreachable) return false;
  return !policy_ || policy_->admits(segment.protocol, segment.destination_port);
}

void FlowTable::set_policy(PortPolicy policy) {
  policy_ = std::move(policy);
  for (auto at = index_.begin(); at != index_.end();) {
    const auto [key, entry] = *at++;
    const auto protocol = static_cast<Protocol>(key >> 32U & 0xffU);
    if (!policy_->admits(protocol, static_cast<std::uint16_t>(key >> 16U))) erase(entry);
  }
}

Flow* FlowTable::pass(const Segment& segment, Side from, const IpAddress& local, Instant now) {
  const bool from_opener = from == (policy_ ? Side::kPeer : Side::kLocal);
  if (from_opener ? only_from_answerer(segment.kind) : only_from_opener(segment.kind)) return nullptr;

  const Key key = key_of(segment, from);
  auto found = find(key, now);
  if (found && from == Side::kLocal && (*found)->flow.local != local) {
    // The peer sees no address, so it could not tell two flows with the same ports apart.
    if ((*found)->state != kClosed) return nullptr;
    erase(*found);
    found.reset();
  }
  if (!found && !(from_opener && may_open(segment))) return nullptr;
  const auto entry = found ? *found : insert(key, local, now);

  State state = kExpiring;
  if (segment.protocol == Protocol::kTcp) {
    state = follow_tcp(*entry, segment, from);
  } else if (!from_opener) {
    if (entry->state == kClosed) return nullptr;
  } else if (segment.kind == Kind::kUnreachable) {
    // The opener's socket has gone. The other side must not reach the port's next owner.
    state = kClosed;
  }
  queues_[state].splice(queues_[state].end(), queues_[entry->state], entry);
  entry->state = state;
  entry->used = now;
  return &entry->flow;
}

bool FlowTable::has_open_connection() const {
  return std::ranges::any_of(queues_[kLasting],
                             [](const Entry& entry) { return entry.peer_spoke && !entry.local_finished; });
}

FlowTable::State FlowTable::follow_tcp(Entry& entry, const Segment& segment, Side from) {
  if (from == Side::kPeer) entry.peer_spoke = true;
  if (segment.kind == Kind::kSyn) {
    // The scale changes only with the answer, so that a stray SYN does not disturb an open connection.
    entry.saw_syn = true;
    entry.syn_scale = offered_scale(segment);
    entry.local_finished = entry.peer_finished = false;
  } else if (segment.kind == Kind::kSynAck && entry.saw_syn) {
    const auto answer = offered_scale(segment);
    entry.flow.peer_window_scale = 0;
    if (entry.syn_scale && answer)
      entry.flow.peer_window_scale = from == Side::kPeer ? answer : entry.syn_scale;
  } else if (segment.kind == Kind::kFin) {
    (from == Side::kLocal ? entry.local_finished : entry.peer_finished) = true;
  } else if (segment.kind == Kind::kReset) {
    entry.local_finished = entry.peer_finished = true;
  }
  return entry.local_finished && entry.peer_finished ? kClosed : kLasting;
}

std::optional<FlowTable::Queue::iterator> FlowTable::find(Key key, Instant now) {
  const auto found = index_.find(key);
  if (found == index_.end()) return std::nullopt;
  const auto entry = found->second;
  if (entry->state != kExpiring || now - entry->used < kIdleLimit) return entry;
  erase(entry);
  return std::nullopt;
}

FlowTable::Queue::iterator FlowTable::insert(Key key, const IpAddress& local, Instant now) {
  if (index_.size() >= kCapacity) evict(now);
  Queue& queue = queues_[kClosed];
  const auto entry = queue.insert(queue.end(), Entry{.flow = {.id = ++last_id_, .local = local}, .key = key});
  index_.emplace(key, entry);
  return entry;
}

void FlowTable::evict(Instant now) {
  const auto oldest = [this](State state) {
    return queues_[state].empty() ? kNever : queues_[state].front().used;
  };
  State state = kClosed;
  if (queues_[kClosed].empty()) {
    state = oldest(kExpiring) <= std::max(now - kIdleLimit, oldest(kLasting)) ? kExpiring : kLasting;
  }
  erase(queues_[state].begin());
}

void FlowTable::erase(Queue::iterator entry) {
  index_.erase(entry->key);
  queues_[entry->state].erase(entry);
}

void clamp_window(const Flow& flow, MutableBytes built_ip_packet, std::size_t most_bytes) {
  if (!flow.peer_window_scale) return;
  const auto packet = parse_ip(built_ip_packet);
  if (!packet || packet->segment.protocol != Protocol::kTcp) return;
  const MutableBytes fields = built_ip_packet.last(packet->segment.bytes.size()).subspan(kTcpWindowOffset);
  Reader reader{fields};
  const std::uint16_t window = reader.u16();
  const std::uint16_t checksum = reader.u16();
  const unsigned scale = packet->segment.has_syn() ? 0 : *flow.peer_window_scale;  // RFC 7323, section 2.2.
  const std::size_t lower = std::max<std::size_t>(most_bytes >> scale, 1);
  if (lower >= window) return;
  Checksum updated;  // RFC 1624, equation 3.
  updated.add_word(static_cast<std::uint16_t>(~checksum)).add_word(static_cast<std::uint16_t>(~window));
  SpanWriter{fields}.u16(lower).u16(updated.add_word(static_cast<std::uint16_t>(lower)).value());
}

}  // namespace spindrift
