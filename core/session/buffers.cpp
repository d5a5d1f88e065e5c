#include "core/session/buffers.hpp"

#include <algorithm>

namespace spindrift {

void SendBuffer::push(Bytes piece) {
  if (piece.empty()) return;
  const std::size_t size = piece.size();
  allowance_.take(size + kPieceOverhead);
  charged_ += size + kPieceOverhead;
  pieces_.emplace_hint(pieces_.end(), end_, std::move(piece));
  end_ += size;
}

Range SendBuffer::take(std::size_t most, std::uint64_t limit) {
  if (!lost_.empty()) {
    Range range = lost_.front();
    range.end = std::min(range.end, range.begin + most);
    if (!twice_.covers(range)) lost_.remove(range);
    twice_.remove(range);
    return range;
  }
  const Range range{sent_, std::max(sent_, std::min({end_, limit, sent_ + most}))};
  sent_ = range.end;
  return range;
}

void SendBuffer::copy(Range range, MutableBytes out) const {
  if (range.size() == 0) return;
  auto piece = std::prev(pieces_.upper_bound(range.begin));
  for (; range.size() > 0; ++piece) {
    const ByteView rest = ByteView{piece->second}.subspan(range.begin - piece->first);
    const ByteView part = rest.first(std::min<std::size_t>(rest.size(), range.size()));
    copy_bytes(part, out);
    out = out.subspan(part.size());
    range.begin += part.size();
  }
}

void SendBuffer::on_acked(Range range) {
  lost_.remove(range);
  twice_.remove(range);
  acked_.add(range);
  for (auto piece = pieces_.begin(); piece != pieces_.end(); piece = pieces_.erase(piece)) {
    const Range so_far{0, piece->first + piece->second.size()};
    if (!acked_.covers(so_far)) break;
    // A range can be given up for lost after another copy of part of it was acknowledged.
    lost_.remove(so_far);
    const std::size_t cost = piece->second.size() + kPieceOverhead;
    allowance_.give_back(cost);
    charged_ -= cost;
  }
}

void SendBuffer::on_lost(Range range, bool twice) {
  if (pieces_.empty()) return;
  // Another copy may have arrived, in whole or in part.
  range.begin = std::max(range.begin, pieces_.begin()->first);
  if (range.begin >= range.end || acked_.covers(range)) return;
  lost_.add(range);
  if (twice) twice_.add(range);
}

std::uint64_t SendBuffer::outstanding() const {
  return sent_ - (!acked_.empty() && acked_.front().begin == 0 ? acked_.front().end : 0);
}

bool ReceiveBuffer::insert(std::uint64_t offset, ByteView data, Bytes& ready) {
  if (offset <= next_) {
    deliver(offset, data, ready);
    while (!early_.empty() && early_.begin()->first <= next_) {
      deliver(early_.begin()->first, early_.begin()->second, ready);
      release(early_.begin());
    }
    return true;
  }
  const auto held = early_.find(offset);
  if (data.empty() || (held != early_.end() && held->second.size() >= data.size())) return true;
  const std::size_t cost = data.size() + kPieceOverhead;
  if (!allowance_.has_room(cost)) return false;
  if (held != early_.end()) release(held);
  allowance_.take(cost);
  charged_ += cost;
  early_.emplace(offset, to_bytes(data));
  return true;
}

void ReceiveBuffer::deliver(std::uint64_t offset, ByteView data, Bytes& ready) {
  if (offset + data.size() <= next_) return;
  append(ready, data.subspan(next_ - offset));
  next_ = offset + data.size();
}

void ReceiveBuffer::release(std::map<std::uint64_t, Bytes>::iterator piece) {
  const std::size_t cost = piece->second.size() + kPieceOverhead;
  allowance_.give_back(cost);
  charged_ -= cost;
  early_.erase(piece);
}

bool ByteQueue::has_room(std::size_t bytes) const {
  if (empty()) return true;
  const Bytes& last = pieces_.back();
  return last.size() + bytes <= last.capacity() || allowance_.has_room(last.capacity() + bytes);
}

void ByteQueue::push(ByteView bytes) {
  while (!bytes.empty()) {
    if (empty() || pieces_.back().size() == kPiece) pieces_.emplace_back();
    Bytes& last = pieces_.back();
    const ByteView part = bytes.first(std::min(bytes.size(), kPiece - last.size()));
    const std::size_t before = last.capacity();
    if (last.size() + part.size() > before)
      last.reserve(std::clamp(2 * before, last.size() + part.size(), kPiece));
    allowance_.take(last.capacity() - before);
    append(last, part);
    bytes = bytes.subspan(part.size());
  }
}

Bytes ByteQueue::pop(std::size_t most) {
  if (empty()) return {};
  Bytes& first = pieces_.front();
  if (most < first.size()) {
    Bytes part = to_bytes(ByteView{first}.first(most));
    first.erase(first.begin(), first.begin() + static_cast<std::ptrdiff_t>(most));
    return part;
  }
  allowance_.give_back(first.capacity());
  Bytes whole = std::move(first);
  pieces_.pop_front();
  return whole;
}

void ByteQueue::clear() {
  while (!empty()) pop(kPiece);
}

}  // namespace spindrift
