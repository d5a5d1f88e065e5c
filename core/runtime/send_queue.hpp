#pragma once

#include <memory>

#include "core/base/address.hpp"

namespace spindrift {

// Datagrams waiting to leave, gathered into runs of one destination and size, which a kernel can take whole.
// Runs stand in the order of their first datagram, so each destination's order is kept. All memory is
// allocated up front, and the pool's is touched only as deep as the queue has ever been.
class SendQueue {
 public:
  static constexpr std::size_t kCapacity = 1024;
  static constexpr std::size_t kSlotSize = 1472;
  static constexpr std::size_t kMaxRunDatagrams = 64;
  // With its headers, a run must fit one IP packet.
  static constexpr std::size_t kMaxRunBytes = 65535 - 40 - 8;

  using Slot = std::uint16_t;
  struct Run {
    Endpoint to;
    std::size_t segment_size = 0;
    std::size_t count = 0;
    Slot first = 0;
    Slot last = 0;
  };

  SendQueue();

  // The queue must not be full, and the datagram must fit a slot.
  void push(const Endpoint& to, ByteView datagram);
  // The same without a copy: the bytes must stay as they are until they are popped, or copy_lent() is called.
  void push_lent(const Endpoint& to, MutableBytes datagram);
  void copy_lent();
  // Removes datagrams from the front, counting run by run.
  void pop(std::size_t count);

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] bool full() const { return free_.empty(); }
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }

  template <class Visit>
  void for_each_datagram(const Run& run, const Visit& visit) const {
    Slot slot = run.first;
    for (std::size_t i = 0; i < run.count; ++i, slot = next_[slot])
      visit(MutableBytes{starts_[slot], run.segment_size});
  }

 private:
  // Finds a destination's latest run. Only entries of the current generation count, so clearing is free.
  struct IndexEntry {
    std::uint64_t generation = 0;
    std::size_t run = 0;
  };
  static constexpr unsigned kIndexBits = 11;
  static_assert((std::size_t{1} << kIndexBits) >= 2 * kCapacity);
  using Pool = std::array<ByteArray<kSlotSize>, kCapacity>;

  [[nodiscard]] MutableBytes room(Slot slot) const { return (*pool_)[slot]; }
  IndexEntry& entry_for(const Endpoint& to);

  std::unique_ptr<Pool> pool_;
  std::vector<Slot> free_;
  std::vector<Slot> next_;
  std::vector<std::uint8_t*> starts_;  // Of each slot's datagram, which is in its room unless it is lent.
  std::vector<Run> runs_;
  std::vector<IndexEntry> index_;
  std::uint64_t generation_ = 1;
  std::array<std::uint64_t, 5> hash_key_{};
};

}  // namespace spindrift
