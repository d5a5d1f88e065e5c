#pragma once

#include "core/session/carrier.hpp"
#include "core/session/frames.hpp"

namespace spindrift {

// One frame that must arrive, as its sender remembers it.
struct Chunk {
  std::uint64_t offset = 0;
  std::uint32_t channel = 0;  // A lane or a stream.
  std::uint16_t length = 0;
  FrameType type = FrameType::kPadding;
  bool last = false;
};

struct SentPacket {
  enum class State : std::uint8_t { kSettled, kInFlight, kLost };

  Instant sent{};
  State state = State::kSettled;
  BranchIndex branch = 0;
  std::uint8_t tails = 0;
  std::uint8_t chunk_count = 0;
  std::array<Chunk, 4> chunk_storage{};

  [[nodiscard]] std::span<const Chunk> chunks() const { return std::span{chunk_storage}.first(chunk_count); }
};

// A packet being filled.
struct Draft {
  SpanWriter out;
  SentPacket record{};

  // The data that would fit in one more frame that has `fields` bytes of its own.
  [[nodiscard]] std::size_t room_for(std::size_t fields) const {
    const std::size_t overhead = kFrameHeaderSize + fields;
    const bool fits = record.chunk_count < record.chunk_storage.size() && out.room() > overhead;
    return fits ? out.room() - overhead : 0;
  }
  void remember(const Chunk& chunk) { record.chunk_storage[record.chunk_count++] = chunk; }
};

}  // namespace spindrift
