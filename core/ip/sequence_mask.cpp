#include "core/ip/sequence_mask.hpp"

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "core/ip/tcp.hpp"

namespace spindrift {

// Drawn before any SYN too: the local end may have an older connection on these ports, and speak for that.
std::uint32_t SequenceMask::offset(Random& random) {
  if (!offset_) offset_ = static_cast<std::uint32_t>(random.u64());
  return *offset_;
}

void SequenceMask::hide(MutableBytes segment, Random& random) {
  const MutableBytes field = segment.subspan(kTcpSequenceOffset);
  const std::uint32_t sequence = Reader{field}.u32();
  const std::uint8_t flags = segment[kTcpFlagsOffset];
  if ((flags & kTcpSyn) != 0 && initial_ != sequence) {
    // On the same ports the numbers still rise, or a peer in TIME-WAIT would take the SYN for an old one.
    constexpr std::uint32_t kStep = 1U << 29U;
    const std::uint64_t shown =
        initial_ ? *initial_ + offset(random) + kStep + random.below(kStep) : random.u64();
    offset_ = static_cast<std::uint32_t>(shown) - sequence;
    initial_ = sequence;
  }
  // A closed port's reset is numbered 0, so shifting it would show the offset.
  if (sequence == 0 && flags == (kTcpReset | kTcpAck)) return;
  SpanWriter{field}.u32(sequence + offset(random));
}

void SequenceMask::restore(MutableBytes segment, Random& random) {
  shift_acknowledgements(segment, 0U - offset(random));
}

}  // namespace spindrift
