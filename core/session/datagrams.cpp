#include "core/session/datagrams.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kDatagramFloor = Datagrams::kMostPacketSize + 2 * kPieceOverhead;
constexpr std::size_t kFields = 4 + 2 + 2;
// Fits an otherwise empty cell beside the largest acknowledgement.
constexpr std::size_t kNeverSplit = 768;
constexpr std::size_t kMostBytesPerFlow = Datagrams::kMostBytesToSend / 2;

}  // namespace

Datagrams::Datagrams(Budget& budget)
    : sending_{budget, kDatagramFloor, kMostBytesToSend},
      receiving_{budget, kDatagramFloor, kMostBytesPartial} {}

bool Datagrams::send(Instant now, FlowId flow, ByteView packet) {
  const std::size_t cost = packet.size() + kPieceOverhead;
  if (packet.empty() || packet.size() > kMostPacketSize || !sending_.has_room(cost + kPieceOverhead))
    return false;
  Queue& queue = queues_[flow];
  if (queue.bytes + cost > kMostBytesPerFlow) return false;
  if (queue.packets.empty()) {
    turns_.push_back(flow);
    sending_.take(kPieceOverhead);
  }
  queue.packets.push_back({to_bytes(packet), now, next_id_++});
  queue.bytes += cost;
  sending_.take(cost);
  return true;
}

void Datagrams::write(Instant now, Draft& draft) {
  while (!turns_.empty()) {
    const FlowId flow = turns_.front();
    Queue& queue = queues_[flow];
    Outgoing& packet = queue.packets.front();
    const bool too_old = packet.sent == 0 && now - packet.queued > kLongestWait;
    if (!too_old && !write_part(packet, draft)) return;
    if (too_old || packet.sent == packet.bytes.size()) {
      queue.bytes -= packet.bytes.size() + kPieceOverhead;
      sending_.give_back(packet.bytes.size() + kPieceOverhead);
      queue.packets.pop_front();
    }
    turns_.pop_front();
    if (queue.packets.empty()) {
      queues_.erase(flow);
      sending_.give_back(kPieceOverhead);
    } else {
      turns_.push_back(flow);
    }
  }
}

bool Datagrams::write_part(Outgoing& packet, Draft& draft) {
  const std::size_t room = draft.room_for(kFields);
  const ByteView rest = ByteView{packet.bytes}.subspan(packet.sent);
  // Each further cell is a further chance of losing the whole packet.
  if (room < std::min(rest.size(), packet.bytes.size() <= kNeverSplit ? kNeverSplit : kNeverSplit / 4))
    return false;
  const ByteView part = rest.first(std::min(room, rest.size()));
  begin_frame(draft.out, FrameType::kDatagram, kFields + part.size());
  draft.out.u32(packet.id).u16(packet.bytes.size()).u16(packet.sent).bytes(part);
  packet.sent += part.size();
  return true;
}

void Datagrams::receive(Instant now, const DatagramFrame& frame, const PacketHandler& deliver) {
  if (frame.data.size() == frame.size) {
    deliver(frame.data);
    return;
  }
  auto partial = partials_.find(frame.id);
  if (partial == partials_.end()) {
    const std::size_t cost = frame.size + kPieceOverhead;
    while (!partials_.empty() &&
           (!receiving_.has_room(cost) || now - partials_.begin()->second.began > kLongestWait)) {
      forget(partials_.begin());
    }
    receiving_.take(cost);
    partial = partials_.emplace(frame.id, Partial{Bytes(frame.size), now, frame.size}).first;
  }
  Partial& packet = partial->second;
  if (packet.bytes.size() != frame.size || frame.data.size() > packet.missing) return;
  copy_bytes(frame.data, MutableBytes{packet.bytes}.subspan(frame.offset));
  packet.missing -= frame.data.size();
  if (packet.missing > 0) return;
  deliver(packet.bytes);
  forget(partial);
}

void Datagrams::forget(std::map<std::uint32_t, Partial>::iterator partial) {
  receiving_.give_back(partial->second.bytes.size() + kPieceOverhead);
  partials_.erase(partial);
}

}  // namespace spindrift
