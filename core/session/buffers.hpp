#pragma once

#include <list>

#include "core/base/budget.hpp"
#include "core/base/bytes.hpp"
#include "core/session/range_set.hpp"

namespace spindrift {

// What a piece of data costs beyond its bytes, so that many tiny ones cannot outgrow an Allowance.
inline constexpr std::size_t kPieceOverhead = 128;

// The sending half of a reliable run of bytes. It holds each piece until all before it are acknowledged.
class SendBuffer {
 public:
  explicit SendBuffer(Allowance& allowance) : allowance_{allowance} {}
  SendBuffer(const SendBuffer&) = delete;
  SendBuffer& operator=(const SendBuffer&) = delete;
  ~SendBuffer() { allowance_.give_back(charged_); }

  // The caller has checked the allowance.
  void push(Bytes piece);

  [[nodiscard]] bool can_send(std::uint64_t limit) const {
    return !lost_.empty() || sent_ < std::min(end_, limit);
  }
  // Up to `most` bytes to send now: lost ones first, then new ones below `limit`.
  Range take(std::size_t most, std::uint64_t limit);
  void copy(Range range, MutableBytes out) const;
  void on_acked(Range range);
  void on_lost(Range range, bool twice = false);

  [[nodiscard]] std::uint64_t end() const { return end_; }
  [[nodiscard]] std::uint64_t unsent() const { return end_ - sent_; }
  // From the first byte that is not acknowledged to the last that was sent.
  [[nodiscard]] std::uint64_t outstanding() const;
  [[nodiscard]] std::size_t held() const { return charged_; }
  [[nodiscard]] bool drained() const { return pieces_.empty(); }

 private:
  Allowance& allowance_;
  std::size_t charged_ = 0;
  std::map<std::uint64_t, Bytes> pieces_;  // By offset. A deque would keep its index after it had drained.
  std::uint64_t sent_ = 0;
  std::uint64_t end_ = 0;
  RangeSet lost_;
  RangeSet twice_;  // Of those, the ones that go back in line after they are sent.
  RangeSet acked_;
};

// The receiving half: it keeps what came early until what is before it has come.
class ReceiveBuffer {
 public:
  explicit ReceiveBuffer(Allowance& allowance) : allowance_{allowance} {}
  ReceiveBuffer(const ReceiveBuffer&) = delete;
  ReceiveBuffer& operator=(const ReceiveBuffer&) = delete;
  ~ReceiveBuffer() { allowance_.give_back(charged_); }

  // Appends whatever is now in order to `ready`. Returns false if the data is early and there is no room.
  [[nodiscard]] bool insert(std::uint64_t offset, ByteView data, Bytes& ready);
  [[nodiscard]] std::uint64_t next() const { return next_; }

 private:
  void deliver(std::uint64_t offset, ByteView data, Bytes& ready);
  void release(std::map<std::uint64_t, Bytes>::iterator piece);

  Allowance& allowance_;
  std::size_t charged_ = 0;
  std::uint64_t next_ = 0;
  std::map<std::uint64_t, Bytes> early_;
};

// Bytes that are in order and wait for their reader, who takes them a piece at a time.
class ByteQueue {
 public:
  static constexpr std::size_t kPiece = std::size_t{32} << 10U;

  explicit ByteQueue(Allowance& allowance) : allowance_{allowance} {}
  ByteQueue(const ByteQueue&) = delete;
  ByteQueue& operator=(const ByteQueue&) = delete;
  ~ByteQueue() { clear(); }

  // An empty queue always has room, so that a reader who keeps up is never starved.
  [[nodiscard]] bool has_room(std::size_t bytes) const;
  void push(ByteView bytes);
  Bytes pop(std::size_t most);
  void clear();
  [[nodiscard]] bool empty() const { return pieces_.empty(); }

 private:
  Allowance& allowance_;
  std::list<Bytes> pieces_;  // Charged by their capacity.
};

}  // namespace spindrift
