#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "tests/unit/session/raw_peer.hpp"

namespace spindrift::test {

inline constexpr std::size_t kAmple = std::size_t{1} << 30U;

inline Bytes random_bytes(Random& random, std::size_t size) {
  Bytes bytes(size);
  random.fill(bytes);
  return bytes;
}

// The plaintext of one packet, and what its sender remembers of it.
struct Cell {
  template <class Write>
  static Cell written_by(Write write, std::size_t room = kPlaintextSize - 2) {
    Cell cell{Bytes(2 + room)};
    Draft draft{SpanWriter{MutableBytes{cell.plaintext}.last(room)}};
    write(draft);
    cell.record = draft.record;
    return cell;
  }
  template <class Source>
  static Cell from(Source& source, std::size_t room = kPlaintextSize - 2) {
    return written_by([&](Draft& draft) { source.write(draft); }, room);
  }

  template <class Kind>
  [[nodiscard]] std::vector<Kind> frames() const {
    Contents contents;
    EXPECT_TRUE(contents.parse(plaintext));
    std::vector<Kind> found;
    for (const Frame& each : contents.frames) {
      if (const auto* wanted = std::get_if<Kind>(&each)) found.push_back(*wanted);
    }
    return found;
  }
  template <class Source>
  void acked(Source& source) const {
    for (const Chunk& chunk : record.chunks()) source.on_acked(chunk);
  }
  template <class Source>
  void lost(Source& source) const {
    for (const Chunk& chunk : record.chunks()) source.on_lost(chunk);
  }

  Bytes plaintext;
  SentPacket record{};
};

// One direction of a path that loses, repeats and reorders, with a sender that may give a cell up for lost
// and hear of its arrival later.
template <class Source>
class RoughPath {
 public:
  RoughPath(Source& source, Random& random) : source_{source}, random_{random} {}

  [[nodiscard]] bool busy() const { return source_.has_pending() || !flying_.empty(); }

  // `arrive` returns false if the receiver refused the cell.
  void step(const std::function<bool(const Cell&)>& arrive) {
    if (source_.has_pending() && flying_.size() < 24) {
      flying_.push_back({Cell::from(source_, 20 + random_.below(kPlaintextSize - 22))});
    }
    if (flying_.empty() || random_.chance(0.4)) return;
    const auto at = flying_.begin() + static_cast<std::ptrdiff_t>(random_.below(flying_.size()));
    const bool kept = random_.chance(0.7) && arrive(at->cell);
    if (kept && random_.chance(0.7)) {
      at->cell.acked(source_);
      flying_.erase(at);
      return;
    }
    if (!std::exchange(at->given_up, true)) at->cell.lost(source_);
    if (random_.chance(0.3)) flying_.erase(at);
  }

 private:
  struct Flying {
    Cell cell;
    bool given_up = false;
  };

  Source& source_;
  Random& random_;
  std::vector<Flying> flying_;
};

}  // namespace spindrift::test
