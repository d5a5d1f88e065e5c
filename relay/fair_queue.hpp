#pragma once

#include <vector>

#include "core/base/address.hpp"
#include "core/base/time.hpp"
#include "core/cell/format.hpp"

namespace spindrift {

// Datagrams that must wait, in 64 lines that take turns. When it is full, the longest line pays. It reserves
// its memory once and touches it only as needed.
class FairQueue {
 public:
  static constexpr std::size_t kLines = 64;

  struct Item {
    Endpoint to;
    Instant queued;
    std::uint16_t size;
    std::uint8_t line;
    Datagram bytes;
  };

  explicit FairQueue(std::size_t capacity) { slots_.reserve(capacity); }

  // Returns false if another datagram was dropped to make room.
  bool push(std::size_t line, const Endpoint& to, Instant now, ByteView bytes);
  // The queue must not be empty. The item is valid until the next push().
  Item& pop();
  // The same, but in order of arrival unless something has waited since before `overdue`.
  Item& pop_in_order_until(Instant overdue);
  [[nodiscard]] bool empty() const { return occupied_ == 0; }

 private:
  static constexpr std::uint32_t kNone = ~0U;

  struct Slot {
    Item item;
    std::uint32_t next;
  };
  struct Line {
    std::uint32_t head = kNone;
    std::uint32_t tail = kNone;
    std::uint32_t length = 0;
  };

  Item& pop_from(std::size_t line);

  std::vector<Slot> slots_;
  std::uint32_t free_ = kNone;
  std::array<Line, kLines> lines_{};
  std::uint64_t occupied_ = 0;
  unsigned turn_ = 0;
};

}  // namespace spindrift
