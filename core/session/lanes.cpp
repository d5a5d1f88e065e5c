#include "core/session/lanes.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kLaneFloor = std::size_t{64} << 10U;
constexpr std::size_t kLongestPiece = 2 + Lanes::kMostPacketSize;
// A packet is acknowledged whole or not at all. A lane that the peer has room for must not share every cell
// with one that it refuses, or neither would ever move.
constexpr unsigned kLossesBeforeAlone = 3;
constexpr std::size_t kLaneFields = 1 + 6;
constexpr std::uint64_t kNoLimit = ~std::uint64_t{0};
// The last of the room is kept for flows that hold less than this, so that a download cannot shut them out.
constexpr std::size_t kLightFlow = std::size_t{32} << 10U;

}  // namespace

Lanes::Lanes(Budget& budget)
    : sending_{budget, 2 * kLaneFloor, kMostBytesToSend},
      early_{budget, kLaneFloor, kMostBytesEarly},
      partials_{budget, 4 * kLongestPiece, kLanes * kLongestPiece} {}

bool Lanes::send(FlowId flow, ByteView packet) {
  const auto known = lane_of_.find(flow);
  const bool heavy = known != lane_of_.end() && outgoing_[known->second].buffer.held() > kLightFlow;
  if (packet.size() > kMostPacketSize || (known == lane_of_.end() && lane_of_.size() >= kMostFlows) ||
      !sending_.has_room(2 + packet.size() + kPieceOverhead + (heavy ? kLaneFloor : 0))) {
    return false;
  }
  const std::uint8_t lane = known != lane_of_.end() ? known->second : lane_for(flow);
  Bytes piece(2 + packet.size());
  SpanWriter{piece}.sized(2, packet);
  unsent_ += piece.size();
  outgoing_[lane].buffer.push(std::move(piece));
  give_turn(lane);
  return true;
}

std::uint8_t Lanes::lane_for(FlowId flow) {
  if (idle_.empty() && outgoing_.size() < kLanes) {
    idle_.push_back(static_cast<std::uint8_t>(outgoing_.size()));
    outgoing_.emplace_back(sending_);
  }
  auto lane = static_cast<std::uint8_t>(flow % kLanes);
  if (!idle_.empty()) {
    lane = idle_.back();
    idle_.pop_back();
  }
  outgoing_[lane].flows.push_back(flow);
  lane_of_.emplace(flow, lane);
  return lane;
}

void Lanes::give_turn(std::uint8_t lane) {
  Outgoing& outgoing = outgoing_[lane];
  if (outgoing.buffer.can_send(kNoLimit) && !std::exchange(outgoing.has_turn, true)) turns_.push_back(lane);
}

void Lanes::write(Draft& draft) {
  const std::size_t room_before = draft.out.room();
  while (!turns_.empty() && draft.room_for(kLaneFields) > 0) {
    const std::uint8_t lane = turns_.front();
    const bool alone = outgoing_[lane].losses >= kLossesBeforeAlone;
    if (alone && draft.out.room() < room_before) return;
    turns_.pop_front();
    SendBuffer& buffer = outgoing_[lane].buffer;
    outgoing_[lane].has_turn = false;
    unsent_ -= buffer.unsent();
    const Range range = buffer.take(draft.room_for(kLaneFields), kNoLimit);
    unsent_ += buffer.unsent();
    if (range.size() == 0) continue;
    begin_frame(draft.out, FrameType::kLane, kLaneFields + range.size()).u8(lane).u48(range.begin);
    buffer.copy(range, draft.out.claim(range.size()));
    draft.remember({range.begin, lane, static_cast<std::uint16_t>(range.size()), FrameType::kLane});
    give_turn(lane);
    if (alone) return;
  }
}

void Lanes::on_acked(const Chunk& chunk) {
  Outgoing& outgoing = outgoing_[chunk.channel];
  outgoing.buffer.on_acked({chunk.offset, chunk.offset + chunk.length});
  outgoing.losses = 0;
  if (!outgoing.buffer.drained() || outgoing.flows.empty()) return;
  for (const FlowId flow : std::exchange(outgoing.flows, {})) lane_of_.erase(flow);
  idle_.push_back(static_cast<std::uint8_t>(chunk.channel));
}

void Lanes::on_lost(const Chunk& chunk, bool twice) {
  outgoing_[chunk.channel].buffer.on_lost({chunk.offset, chunk.offset + chunk.length}, twice);
  ++outgoing_[chunk.channel].losses;
  give_turn(static_cast<std::uint8_t>(chunk.channel));
}

bool Lanes::receive(const LaneFrame& frame, const PacketHandler& deliver) {
  Incoming& lane = incoming_.try_emplace(frame.lane, early_).first->second;
  if (frame.offset > lane.buffer.next()) return lane.buffer.insert(frame.offset, frame.data, lane.partial);

  // A packet is charged in full when it starts, so one that has started can always finish.
  if (lane.partial.empty()) {
    if (!partials_.has_room(kLongestPiece)) return false;
    partials_.take(kLongestPiece);
  }
  std::ignore = lane.buffer.insert(frame.offset, frame.data, lane.partial);
  Reader in{lane.partial};
  std::size_t left = in.remaining();
  for (ByteView packet = in.sized(2); in.ok(); packet = in.sized(2)) {
    deliver(packet);
    left = in.remaining();
  }
  // No honest packet is that long, and the peer garbles only its own lane by sending one.
  if (left > kLongestPiece) left = 0;
  if (left < lane.partial.size() || lane.partial.capacity() > kLongestPiece) {
    lane.partial = to_bytes(ByteView{lane.partial}.last(left));
    // Left to double, it would outgrow its charge.
    if (left > kLongestPiece / 2) lane.partial.reserve(kLongestPiece);
  }
  if (left == 0) partials_.give_back(kLongestPiece);
  return true;
}

}  // namespace spindrift
