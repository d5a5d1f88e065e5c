#include "core/session/ack_tracker.hpp"

#include <algorithm>

namespace spindrift {
namespace {
constexpr unsigned kPacketsPerAck = 16;
constexpr std::uint8_t kRepeats = 2;
}  // namespace

bool AckTracker::is_new(PacketNumber number) const {
  const std::uint64_t index = number / 64;
  const Block& block = blocks_[index % kBlocks];
  return index + kBlocks > highest_index_ && (block.index != index || (block.bits >> number % 64 & 1U) == 0);
}

void AckTracker::record(Instant now, PacketNumber number, bool wants_ack) {
  const std::uint64_t index = number / 64;
  Block& block = blocks_[index % kBlocks];
  if (std::exchange(block.index, index) != index) block.bits = 0;
  block.bits |= std::uint64_t{1} << number % 64;
  highest_index_ = std::max(highest_index_, index);
  newest_ = number;
  newest_at_ = now;
  if (!wants_ack) return;
  if (!std::exchange(block.changed, true)) changed_.push_back(index % kBlocks);
  due_ = std::min(due_, ++unacknowledged_ >= kPacketsPerAck ? now : now + delay_);
}

void AckTracker::write(Instant now, SpanWriter& out) {
  std::array<std::uint8_t, kMostBlocksPerFrame> chosen{};
  std::size_t count = 0;
  for (; count < chosen.size() && !changed_.empty(); changed_.pop_front()) {
    chosen[count++] = changed_.front();
    blocks_[changed_.front()].repeats_left = kRepeats + 1;
  }
  for (; count < chosen.size() && !repeating_.empty(); repeating_.pop_front()) {
    Block& block = blocks_[repeating_.front()];
    block.repeating = false;
    if (!block.changed && block.repeats_left > 0) chosen[count++] = repeating_.front();
  }
  if (count == 0) return;

  begin_frame(out, FrameType::kAck, 6 + count * kAckBlockSize);
  out.u32(newest_).u16(std::min<std::int64_t>((now - newest_at_) / kAckHoldUnit, 0xffff));
  for (const std::uint8_t position : std::span{chosen}.first(count)) {
    Block& block = blocks_[position];
    out.u32(block.index).u64(block.bits);
    block.changed = false;
    if (--block.repeats_left > 0 && !std::exchange(block.repeating, true)) repeating_.push_back(position);
  }
  if (changed_.empty()) {
    unacknowledged_ = 0;
    due_ = kNever;
  }
}

}  // namespace spindrift
