#include "relay/fair_queue.hpp"

#include <algorithm>
#include <bit>

namespace spindrift {

bool FairQueue::push(std::size_t line, const Endpoint& to, Instant now, ByteView bytes) {
  const bool full = free_ == kNone && slots_.size() == slots_.capacity();
  if (full) pop_from(std::ranges::max_element(lines_, {}, &Line::length) - lines_.begin());
  if (free_ == kNone) {
    free_ = static_cast<std::uint32_t>(slots_.size());
    slots_.emplace_back().next = kNone;
  }
  const std::uint32_t index = free_;
  Slot& slot = slots_[index];
  free_ = std::exchange(slot.next, kNone);
  slot.item.to = to;
  slot.item.queued = now;
  slot.item.size = static_cast<std::uint16_t>(bytes.size());
  slot.item.line = static_cast<std::uint8_t>(line);
  copy_bytes(bytes, slot.item.bytes);

  Line& waiting = lines_[line];
  (waiting.length++ == 0 ? waiting.head : slots_[waiting.tail].next) = index;
  waiting.tail = index;
  occupied_ |= std::uint64_t{1} << line;
  return !full;
}

FairQueue::Item& FairQueue::pop() {
  const unsigned line = (turn_ + std::countr_zero(std::rotr(occupied_, static_cast<int>(turn_)))) % kLines;
  turn_ = (line + 1) % kLines;
  return pop_from(line);
}

FairQueue::Item& FairQueue::pop_in_order_until(Instant overdue) {
  const Item* oldest = &slots_[lines_[std::countr_zero(occupied_)].head].item;
  for (std::uint64_t rest = occupied_; rest != 0; rest &= rest - 1) {
    const Item& head = slots_[lines_[std::countr_zero(rest)].head].item;
    if (head.queued < oldest->queued) oldest = &head;
  }
  return oldest->queued < overdue ? pop() : pop_from(oldest->line);
}

FairQueue::Item& FairQueue::pop_from(std::size_t line) {
  Line& waiting = lines_[line];
  const std::uint32_t index = waiting.head;
  Slot& slot = slots_[index];
  waiting.head = std::exchange(slot.next, std::exchange(free_, index));
  if (--waiting.length == 0) occupied_ &= ~(std::uint64_t{1} << line);
  return slot.item;
}

}  // namespace spindrift
