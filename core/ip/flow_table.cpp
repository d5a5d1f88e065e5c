#include "core/ip/flow_table.hpp"

#include <algorithm>

#include "core/base/writer.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {
namespace {
using Kind = Segment::Kind;

bool only_from_opener(Kind kind) { return kind == Kind::kSyn || kind == Kind::kEchoRequest; }
bool only_from_answerer(Kind kind) { return kind == Kind::kSynAck || kind == Kind::kEchoReply; }
bool is_mid_stream(Kind kind) { return kind == Kind::kStream || kind == Kind::kFin; }

SynOptions offer_in(const Segment& syn) {
  const auto header = parse_tcp_header(syn.bytes);
  return header ? syn_options_of(*header) : SynOptions{};
}

// With a floor, or a stranger could make the kernel split each packet into hundreds.
std::uint16_t sane_mtu(std::size_t mtu) {
  return static_cast<std::uint16_t>(std::max<std::size_t>(mtu, 400));
}

}  // namespace

Flow* FlowTable::outbound(const IpPacket& packet, Instant now) {
  return pass(packet.segment, Side::kLocal, key_of(packet),
              opener_ == Side::kLocal ? packet.source : IpAddress{}, now);
}

Flow* FlowTable::inbound(const Segment& segment, Instant now) {
  if (segment.far.has_value() != has_far_addresses_) return nullptr;
  return pass(segment, Side::kPeer, key_of(segment, Side::kPeer, segment.far.value_or(IpAddress{})), {}, now);
}

bool FlowTable::knows(const Segment& segment) const {
  return index_.contains(key_of(segment, Side::kPeer, segment.far.value_or(IpAddress{})));
}

bool FlowTable::is_stray(const IpPacket& packet) const {
  return is_mid_stream(packet.segment.kind) && !index_.contains(key_of(packet));
}

bool FlowTable::is_stray(const Segment& segment) const {
  // A port that is not listed stays silent.
  if (policy_ && !policy_->admits(segment.protocol, segment.destination_port)) return false;
  return is_mid_stream(segment.kind) && !knows(segment);
}

FlowTable::Key FlowTable::key_of(const Segment& segment, Side from, const IpAddress& far) {
  return {.local_port = from == Side::kLocal ? segment.source_port : segment.destination_port,
          .peer_port = from == Side::kLocal ? segment.destination_port : segment.source_port,
          .protocol = segment.flow_protocol(),
          .ipv6 = segment.ipv6,
          .far = far};
}

FlowTable::Key FlowTable::key_of(const IpPacket& packet) const {
  if (!has_far_addresses_) return key_of(packet.segment, Side::kLocal, {});
  return key_of(packet.segment, Side::kLocal, is_at_exit() ? packet.source : packet.destination);
}

// Never in mid-stream: the connection's mask is lost, and it would tie this session to an earlier one.
bool FlowTable::may_open(const Segment& segment) const {
  if (!only_from_opener(segment.kind) && segment.kind != Kind::kDatagram) return false;
  return !policy_ || policy_->admits(segment.protocol, segment.destination_port);
}

void FlowTable::set_policy(PortPolicy policy) {
  policy_ = std::move(policy);
  for (auto at = index_.begin(); at != index_.end();) {
    const auto [key, entry] = *at++;
    if (!policy_->admits(key.protocol, key.local_port)) erase(entry);
  }
}

Flow* FlowTable::pass(const Segment& segment, Side from, const Key& key, const IpAddress& local,
                      Instant now) {
  const bool from_opener = from == opener_;
  if (from_opener ? only_from_answerer(segment.kind) : only_from_opener(segment.kind)) return nullptr;

  auto found = find(key, now);
  if (found && from == Side::kLocal && (*found)->flow.local != local) {
    // The peer sees no address, so it could not tell two flows with the same ports apart.
    if ((*found)->state != kClosed) return nullptr;
    erase(*found);
    found.reset();
  }
  if (!found && !(from_opener && may_open(segment))) return nullptr;
  const auto entry = found ? *found : insert(key, local, now);

  const std::optional<State> state = follow(*entry, segment, from);
  if (!state) return nullptr;
  queues_[*state].splice(queues_[*state].end(), queues_[entry->state], entry);
  entry->state = *state;
  entry->used = now;
  return &entry->flow;
}

bool FlowTable::has_open_connection() const {
  return std::ranges::any_of(queues_[kLasting], [](const Entry& entry) { return !entry.local_finished; });
}

void FlowTable::reset_all(const std::function<void(const Segment&, const Flow&)>& deliver) {
  for (const Entry& entry : queues_[kLasting]) {
    ByteArray<kTcpFixedSize> header{};
    SpanWriter out{header};
    out.u16(entry.key.peer_port).u16(entry.key.local_port).u32(entry.flow.awaited).u32(0);
    out.u8(kTcpFixedSize / 4 << 4U).u8(kTcpReset);
    if (const auto reset = parse_segment(entry.key.ipv6, Protocol::kTcp, header)) deliver(*reset, entry.flow);
  }
  index_.clear();
  queues_ = {};
}

std::optional<FlowTable::State> FlowTable::follow(Entry& entry, const Segment& segment, Side from) const {
  if (segment.kind == Kind::kTooBig) {
    const std::uint16_t mtu = sane_mtu(segment.mtu);
    if (entry.flow.local_mtu == 0 || mtu < entry.flow.local_mtu) entry.flow.local_mtu = mtu;
    return entry.state;
  }
  if (segment.protocol == Protocol::kTcp) return follow_tcp(entry, segment, from);
  if (segment.flow_protocol() == Protocol::kTcp) {
    // Only about a SYN. The flow stays, so that a SYN that is sent again keeps its mask.
    return from != opener_ && entry.state != kLasting ? std::optional{kClosed} : std::nullopt;
  }
  if (from != opener_) return entry.state != kClosed ? std::optional{kExpiring} : std::nullopt;
  // The opener's socket has gone. The other side must not reach the port's next owner.
  return segment.kind == Kind::kUnreachable ? kClosed : kExpiring;
}

FlowTable::State FlowTable::follow_tcp(Entry& entry, const Segment& segment, Side from) {
  const SynOptions offer = segment.has_syn() ? offer_in(segment) : SynOptions{};
  if (offer.segment_size && from == Side::kLocal)
    entry.flow.local_mtu = sane_mtu(*offer.segment_size + kTcpFixedSize + ip_header_size(segment.ipv6));
  if (segment.kind == Kind::kSyn) {
    // The scale changes only with the answer, so that a stray SYN does not disturb an open connection.
    entry.syn_scale = offer.window_scale;
    entry.answered = entry.state == kLasting;
    entry.local_finished = entry.peer_finished = false;
  } else if (segment.kind == Kind::kSynAck) {
    entry.answered = true;
    const bool scaled = entry.syn_scale && offer.window_scale;
    const std::uint8_t openers = scaled ? *entry.syn_scale : 0;
    const std::uint8_t answerers = scaled ? *offer.window_scale : 0;
    entry.flow.peer_window_scale = from == Side::kPeer ? answerers : openers;
    entry.flow.local_window_scale = from == Side::kPeer ? openers : answerers;
  } else if (segment.kind == Kind::kFin) {
    (from == Side::kLocal ? entry.local_finished : entry.peer_finished) = true;
  } else if (segment.kind == Kind::kReset) {
    entry.local_finished = entry.peer_finished = true;
  }
  if (entry.local_finished && entry.peer_finished) return kClosed;
  return entry.answered ? kLasting : kExpiring;
}

std::optional<FlowTable::Queue::iterator> FlowTable::find(const Key& key, Instant now) {
  const auto found = index_.find(key);
  if (found == index_.end()) return std::nullopt;
  const auto entry = found->second;
  if (entry->state != kExpiring || now - entry->used < kIdleLimit) return entry;
  erase(entry);
  return std::nullopt;
}

FlowTable::Queue::iterator FlowTable::insert(const Key& key, const IpAddress& local, Instant now) {
  for (const State state : {kClosed, kExpiring}) {
    const Queue& stale = queues_[state];
    while (!stale.empty() && now - stale.front().used >= kIdleLimit) erase(queues_[state].begin());
  }
  if (index_.size() >= capacity_) evict();
  Queue& queue = queues_[kClosed];
  const auto entry = queue.insert(
      queue.end(), Entry{.flow = {.id = ++last_id_, .local = local, .far = key.far}, .key = key});
  index_.emplace(key, entry);
  return entry;
}

void FlowTable::evict() {
  const auto oldest = [this](State state) {
    return queues_[state].empty() ? kNever : queues_[state].front().used;
  };
  State state = kClosed;
  if (queues_[kClosed].empty()) {
    // A scan or a flood of look-ups must not end the connections that are idle meanwhile.
    const bool crowding = queues_[kExpiring].size() * 4 >= index_.size();
    state = crowding || oldest(kExpiring) <= oldest(kLasting) ? kExpiring : kLasting;
  }
  erase(queues_[state].begin());
}

void FlowTable::erase(Queue::iterator entry) {
  index_.erase(entry->key);
  queues_[entry->state].erase(entry);
}

}  // namespace spindrift
