#include "core/session/buffers.hpp"

#include <algorithm>

namespace spindrift {

void SendBuffer::push(Bytes piece) {
  if (piece.empty()) return;
  const std::size_t size = piece.size();
  allowance_.take(size + kPieceOverhead);
  charged_ += size + kPieceOverhead;
  pieces_.push_back({end_, std::move(piece)});
  end_ += size;
}

Range SendBuffer::take(std::size_t most, std::uint64_t limit) {
  if (!lost_.empty()) {
    Range range = lost_.front();
    range.end = std::min(range.end, range.begin + most);
    lost_.remove(range);
    return range;
  }
  const Range range{sent_, std::max(sent_, std::min({end_, limit, sent_ + most}))};
  sent_ = range.end;
  return range;
}

void SendBuffer::copy(Range range, MutableBytes out) const {
  if (range.size() == 0) return;
  auto piece = std::prev(std::ranges::upper_bound(pieces_, range.begin, {}, &Piece::offset));
  for (; range.size() > 0; ++piece) {
    const ByteView rest = ByteView{piece->bytes}.subspan(range.begin - piece->offset);
    const ByteView part = rest.first(std::min<std::size_t>(rest.size(), range.size()));
    copy_bytes(part, out);
    out = out.subspan(part.size());
    range.begin += part.size();
  }
}

void SendBuffer::on_acked(Range range) {
  lost_.remove(range);
  acked_.add(range);
  while (!pieces_.empty() && acked_.covers({0, pieces_.front().offset + pieces_.front().bytes.size()})) {
    const std::size_t cost = pieces_.front().bytes.size() + kPieceOverhead;
    allowance_.give_back(cost);
    charged_ -= cost;
    pieces_.pop_front();
  }
}

void SendBuffer::on_lost(Range range) {
  if (pieces_.empty()) return;
  // Another copy may have arrived, in whole or in part.
  range.begin = std::max(range.begin, pieces_.front().offset);
  if (range.begin < range.end && !acked_.covers(range)) lost_.add(range);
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

}  // namespace spindrift
