#include "core/session/streams.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kStreamFloor = std::size_t{64} << 10U;
constexpr std::size_t kStreamFields = 4 + 6 + 1;
constexpr std::size_t kMostIdsRemembered = 1024;

}  // namespace

Streams::Streams(Budget& budget, bool initiator)
    : sending_{budget, kStreamFloor, kMostBytes},
      receiving_{budget, kStreamFloor, kMostBytes},
      next_id_{initiator ? 0U : 1U} {}

Streams::Stream* Streams::find(StreamId id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

std::optional<StreamId> Streams::open() {
  if (streams_.size() >= kMostOpen || next_id_ + 2 < next_id_) return std::nullopt;
  streams_.try_emplace(next_id_, sending_, receiving_);
  return std::exchange(next_id_, next_id_ + 2);
}

bool Streams::write(StreamId id, Bytes bytes, bool last) {
  Stream* stream = find(id);
  if (stream == nullptr || stream->ending != Ending::kOpen) return false;
  if (!sending_.has_room(bytes.size() + kPieceOverhead)) return false;
  stream->out.push(std::move(bytes));
  if (last) stream->ending = Ending::kToSend;
  review(id, *stream);
  return true;
}

void Streams::reset(StreamId id) {
  Stream* stream = find(id);
  if (stream == nullptr || stream->resetting != Ending::kOpen) return;
  stream->resetting = Ending::kToSend;
  readable_.erase(id);
  review(id, *stream);
}

std::optional<Streams::Input> Streams::read() {
  if (readable_.empty()) return std::nullopt;
  const StreamId id = readable_.extract(readable_.begin()).value();
  Stream& stream = streams_.at(id);
  receiving_.give_back(stream.unread.capacity());
  stream.end_read = stream.peer_reset || stream.final_size == stream.in.next();
  Input input{id, std::exchange(stream.unread, {}), stream.end_read, stream.peer_reset};
  if (!stream.final_size && stream.granted - stream.in.next() < kWindow * 3 / 4) {
    stream.granted = stream.in.next() + kWindow;
    stream.credit_to_send = true;
  }
  review(id, stream);
  return input;
}

std::size_t Streams::unsent() const {
  std::size_t total = 0;
  for (const StreamId id : turns_) total += streams_.at(id).out.unsent();
  return total;
}

void Streams::write(Draft& draft) {
  while (!turns_.empty() && draft.room_for(kStreamFields) > 0) {
    const auto next = turns_.upper_bound(last_turn_);
    last_turn_ = next != turns_.end() ? *next : *turns_.begin();
    Stream& stream = streams_.at(last_turn_);
    write_frame(last_turn_, stream, draft);
    review(last_turn_, stream);
  }
}

void Streams::write_frame(StreamId id, Stream& stream, Draft& draft) {
  if (stream.resetting == Ending::kToSend) {
    begin_frame(draft.out, FrameType::kReset, 4).u32(id);
    draft.remember({.channel = id, .type = FrameType::kReset});
    stream.resetting = Ending::kSent;
    return;
  }
  if (std::exchange(stream.credit_to_send, false)) {
    begin_frame(draft.out, FrameType::kCredit, 10).u32(id).u48(stream.granted);
    draft.remember({.offset = stream.granted, .channel = id, .type = FrameType::kCredit});
    return;
  }
  const Range range = stream.out.take(draft.room_for(kStreamFields), stream.may_send);
  const bool last = stream.ending != Ending::kOpen && range.end == stream.out.end();
  if (last && stream.ending == Ending::kToSend) stream.ending = Ending::kSent;
  begin_frame(draft.out, FrameType::kStream, kStreamFields + range.size());
  draft.out.u32(id).u48(range.begin).u8(last ? 1 : 0);
  stream.out.copy(range, draft.out.claim(range.size()));
  draft.remember({range.begin, id, static_cast<std::uint16_t>(range.size()), FrameType::kStream, last});
}

void Streams::on_acked(const Chunk& chunk) {
  Stream* stream = find(chunk.channel);
  if (stream == nullptr) return;
  if (chunk.type == FrameType::kReset) stream->resetting = Ending::kAcked;
  if (chunk.type == FrameType::kStream) stream->out.on_acked({chunk.offset, chunk.offset + chunk.length});
  if (chunk.last) stream->ending = Ending::kAcked;
  review(chunk.channel, *stream);
}

void Streams::on_lost(const Chunk& chunk) {
  Stream* stream = find(chunk.channel);
  if (stream == nullptr) return;
  if (chunk.type == FrameType::kReset) stream->resetting = Ending::kToSend;
  if (chunk.type == FrameType::kCredit && chunk.offset == stream->granted) stream->credit_to_send = true;
  if (chunk.type == FrameType::kStream) stream->out.on_lost({chunk.offset, chunk.offset + chunk.length});
  if (chunk.last && stream->ending == Ending::kSent) stream->ending = Ending::kToSend;
  review(chunk.channel, *stream);
}

bool Streams::use_up(StreamId id) {
  if (id % 2 == next_id_ % 2 || id < peer_floor_ || !peer_ids_.insert(id).second) return false;
  if (peer_ids_.size() > kMostIdsRemembered) {
    peer_floor_ = std::uint64_t{peer_ids_.extract(peer_ids_.begin()).value()} + 1;
  }
  return true;
}

Streams::Stream* Streams::find_or_accept(StreamId id) {
  if (Stream* stream = find(id)) return stream;
  if (!use_up(id)) return nullptr;
  const bool welcome = accepting_ && streams_.size() < kMostOpen;
  Stream& stream = streams_.try_emplace(id, sending_, receiving_).first->second;
  if (!welcome) reset(id);
  return &stream;
}

bool Streams::receive(const StreamFrame& frame) {
  // Refused streams are kept until the peer acknowledges the refusal, which it need never do.
  if (streams_.size() >= kMostOpen + kMostOpen / 8 && find(frame.id) == nullptr) return false;
  Stream* stream = find_or_accept(frame.id);
  if (stream == nullptr || stream->resetting != Ending::kOpen || stream->peer_reset || stream->end_read)
    return true;
  const std::uint64_t end = frame.offset + frame.data.size();
  if (end > stream->final_size.value_or(stream->granted) || (frame.last && end < stream->furthest)) {
    reset(frame.id);
    receive(ResetFrame{frame.id});
    return true;
  }
  const std::size_t before = stream->unread.capacity();
  const bool grows = stream->unread.size() + frame.data.size() > before;
  if (before > 0 && grows && !receiving_.has_room(before + frame.data.size())) return false;
  if (!stream->in.insert(frame.offset, frame.data, stream->unread)) return false;
  receiving_.take(stream->unread.capacity() - before);
  stream->furthest = std::max(stream->furthest, end);
  if (frame.last) stream->final_size = end;
  if (!stream->unread.empty() || stream->final_size == stream->in.next()) readable_.insert(frame.id);
  return true;
}

void Streams::receive(const CreditFrame& frame) {
  Stream* stream = find(frame.id);
  if (stream == nullptr) return;
  stream->may_send = std::max(stream->may_send, frame.limit);
  review(frame.id, *stream);
}

void Streams::receive(const ResetFrame& frame) {
  Stream* stream = find(frame.id);
  // It may have overtaken the stream's first frame, which must then open nothing.
  if (stream == nullptr) use_up(frame.id);
  if (stream == nullptr || std::exchange(stream->peer_reset, true)) return;
  stream->end_read = false;
  readable_.insert(frame.id);
  review(frame.id, *stream);
}

void Streams::review(StreamId id, Stream& stream) {
  const bool sent_all = stream.ending == Ending::kAcked && stream.out.drained();
  const bool over = stream.resetting == Ending::kOpen ? stream.end_read && (sent_all || stream.peer_reset)
                                                      : stream.resetting == Ending::kAcked;
  const bool has_data = stream.credit_to_send || stream.out.can_send(stream.may_send) ||
                        (stream.ending == Ending::kToSend && stream.out.unsent() == 0);
  const bool wants_turn = stream.resetting == Ending::kOpen ? has_data && !stream.peer_reset
                                                            : stream.resetting == Ending::kToSend;
  if (wants_turn && !over) {
    turns_.insert(id);
  } else {
    turns_.erase(id);
  }
  if (!over) return;
  receiving_.give_back(stream.unread.capacity());
  readable_.erase(id);
  streams_.erase(id);
}

}  // namespace spindrift
