#include "core/session/streams.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr std::size_t kStreamFloor = std::size_t{64} << 10U;
constexpr std::size_t kStreamFields = 4 + 6 + 1;
constexpr std::size_t kMostIdsRemembered = 1024;
constexpr std::size_t kLeastWrite = 4096;
// What is promised, and a quarter more for the cost of holding it.
constexpr std::size_t kMostBytesReceived =
    (Streams::kMostOpen * Streams::kFirstCredit + Streams::kSharedCredit) * 5 / 4;

}  // namespace

Streams::Streams(Budget& budget, bool initiator)
    : sending_{budget, kStreamFloor, kMostBytes},
      receiving_{budget, kStreamFloor, kMostBytesReceived},
      table_{budget, 0, 0},
      next_id_{initiator ? 0U : 1U} {}

Streams::Stream* Streams::find(StreamId id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

Streams::Stream& Streams::add(StreamId id) {
  table_.take(sizeof(Stream));
  return streams_.try_emplace(id, sending_, receiving_).first->second;
}

std::optional<StreamId> Streams::open(std::uint64_t window) {
  if (streams_.size() >= kMostOpen || next_id_ + 2 < next_id_) return std::nullopt;
  Stream& stream = add(next_id_);
  if (window > kFirstCredit && shared_credit_used_ + window <= kSharedCredit * 2 / 3) {
    set_window(stream, window);
    stream.granted = window;
    stream.credit_to_send = true;
  }
  return std::exchange(next_id_, next_id_ + 2);
}

std::size_t Streams::room(StreamId id, std::size_t queue) const {
  const auto found = streams_.find(id);
  if (found == streams_.end() || found->second.ending != Ending::kOpen) return 0;
  const Stream& stream = found->second;
  const std::size_t share = std::max(2 * kLeastWrite, queue / std::max<std::size_t>(1, turns_.size()));
  if (stream.out.unsent() + kLeastWrite > share || stream.out.end() >= stream.may_send) return 0;
  std::size_t room = std::min(share - stream.out.unsent(), stream.may_send - stream.out.end());
  if (!sending_.has_room(room + kPieceOverhead)) room = std::min(room, kLeastWrite);
  return sending_.has_room(room + kPieceOverhead) ? room : 0;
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

std::optional<StreamId> Streams::next_arrival() {
  if (readable_.empty()) return std::nullopt;
  return readable_.extract(readable_.begin()).value();
}

Streams::Input Streams::read(StreamId id, std::size_t most) {
  Stream* stream = find(id);
  if (stream == nullptr) return {id, {}, true, true};
  Input input{id, stream->unread.pop(most), false, stream->peer_reset};
  on_read(*stream, input.bytes.size());
  input.ended = stream->end_read = stream->peer_reset || stream->final_size == stream->consumed;
  if (input.ended) {
    set_window(*stream, kFirstCredit);
    // Its reader may be gone by the next look at the arrivals, and it would then pass for a new stream.
    readable_.erase(id);
  }
  review(id, *stream);
  return input;
}

std::optional<Streams::Input> Streams::read() {
  const std::optional<StreamId> id = next_arrival();
  if (!id) return std::nullopt;
  Input all = read(*id);
  while (!all.ended && !streams_.at(*id).unread.empty()) {
    const Input more = read(*id);
    append(all.bytes, more.bytes);
    all.ended = more.ended;
  }
  return all;
}

std::size_t Streams::unread(StreamId id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? 0 : found->second.in.next() - found->second.consumed;
}

bool Streams::is_reset_by_peer(StreamId id) const {
  const auto found = streams_.find(id);
  return found != streams_.end() && found->second.peer_reset;
}

// Credit cannot be taken back, so a window shrinks only by a part of what is read.
void Streams::on_read(Stream& stream, std::size_t bytes) {
  stream.consumed += bytes;
  if (stream.final_size || bytes == 0) return;
  const std::uint64_t others = shared_credit_used_ - (stream.window - kFirstCredit);
  const std::uint64_t fair = kFirstCredit + (kSharedCredit - others) / 3;
  if (stream.reader_behind || stream.window > fair) {
    set_window(stream, std::max(kFirstCredit, stream.window - bytes / 2));
  } else if (stream.sender_hungry && receiving_.has_room(stream.window)) {
    set_window(stream, std::min(fair, stream.window + 2 * bytes));
  }
  if (stream.unread.empty()) stream.reader_behind = false;
  if (stream.consumed + stream.window >= stream.granted + stream.window / 8) {
    stream.granted = stream.consumed + stream.window;
    stream.credit_to_send = true;
  }
}

void Streams::set_window(Stream& stream, std::uint64_t window) {
  shared_credit_used_ = shared_credit_used_ + window - std::exchange(stream.window, window);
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
  const bool hungry = stream.may_send - range.end < 2 * stream.out.outstanding();
  draft.out.u32(id)
      .u48(range.begin)
      .u8((last ? StreamFrame::kLast : 0) | (hungry ? StreamFrame::kHungry : 0));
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

// Refused streams are kept until the peer acknowledges the refusal, which it need never do.
bool Streams::has_place_for(StreamId id) const {
  return streams_.size() < kMostOpen + kMostOpen / 8 || streams_.contains(id);
}

Streams::Stream* Streams::find_or_accept(StreamId id) {
  if (Stream* stream = find(id)) return stream;
  if (!use_up(id)) return nullptr;
  const bool welcome = accepting_ && streams_.size() < kMostOpen;
  Stream& stream = add(id);
  if (!welcome) reset(id);
  return &stream;
}

bool Streams::receive(const StreamFrame& frame) {
  if (!has_place_for(frame.id)) return false;
  Stream* stream = find_or_accept(frame.id);
  if (stream == nullptr || stream->resetting != Ending::kOpen || stream->peer_reset || stream->end_read)
    return true;
  const std::uint64_t end = frame.offset + frame.data.size();
  if (end > stream->final_size.value_or(stream->granted) || (frame.last && end < stream->furthest)) {
    reset(frame.id);
    receive(ResetFrame{frame.id});
    return true;
  }
  if (!stream->unread.has_room(frame.data.size())) return false;
  if (!stream->in.insert(frame.offset, frame.data, in_order_)) return false;
  if (!stream->unread.empty() && !readable_.contains(frame.id)) stream->reader_behind = true;
  stream->unread.push(in_order_);
  in_order_.clear();
  if (in_order_.capacity() > kLeastWrite) in_order_.shrink_to_fit();
  if (end > stream->furthest) stream->sender_hungry = frame.hungry;
  stream->furthest = std::max(stream->furthest, end);
  if (frame.last) stream->final_size = end;
  if (!stream->unread.empty() || stream->final_size == stream->in.next()) readable_.insert(frame.id);
  return true;
}

bool Streams::receive(const CreditFrame& frame) {
  if (!has_place_for(frame.id)) return false;
  // It may have overtaken the stream's first bytes.
  Stream* stream = find_or_accept(frame.id);
  if (stream == nullptr) return true;
  stream->may_send = std::max(stream->may_send, frame.limit);
  review(frame.id, *stream);
  return true;
}

void Streams::receive(const ResetFrame& frame) {
  Stream* stream = find(frame.id);
  // It may have overtaken the stream's first frame, which must then open nothing.
  if (stream == nullptr) use_up(frame.id);
  if (stream == nullptr || std::exchange(stream->peer_reset, true)) return;
  stream->end_read = false;
  stream->unread.clear();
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
  set_window(stream, kFirstCredit);
  readable_.erase(id);
  streams_.erase(id);
  table_.give_back(sizeof(Stream));
}

}  // namespace spindrift
