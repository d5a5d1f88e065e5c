#pragma once

#include <cstdlib>
#include <utility>

#include "core/base/bytes.hpp"

namespace spindrift {

// The big-endian fields that Reader reads, over any `Output` with a claim(count) that yields room.
template <class Output>
class FieldWriter {
 public:
  Output& bytes(ByteView value) {
    copy_bytes(value, self().claim(value.size()));
    return self();
  }
  // Writes the low `width` bytes of the value.
  Output& integer(std::uint64_t value, std::size_t width) {
    const MutableBytes room = self().claim(width);
    for (std::size_t i = width; i-- > 0; value >>= 8U) room[i] = static_cast<std::uint8_t>(value);
    return self();
  }
  Output& u8(std::uint64_t value) { return integer(value, 1); }
  Output& u16(std::uint64_t value) { return integer(value, 2); }
  Output& u32(std::uint64_t value) { return integer(value, 4); }
  Output& u48(std::uint64_t value) { return integer(value, 6); }
  Output& u64(std::uint64_t value) { return integer(value, 8); }
  Output& sized(std::size_t width, ByteView value) { return integer(value.size(), width).bytes(value); }

 private:
  Output& self() { return static_cast<Output&>(*this); }
};

// Writes into a buffer that grows.
class Writer : public FieldWriter<Writer> {
 public:
  MutableBytes claim(std::size_t count) {
    bytes_.resize(bytes_.size() + count);
    return MutableBytes{bytes_}.last(count);
  }
  [[nodiscard]] ByteView view() const { return bytes_; }
  Bytes finish() { return std::move(bytes_); }

 private:
  Bytes bytes_;
};

// Writes into the caller's buffer. Overrunning it is a bug in the caller, and stops the program.
class SpanWriter : public FieldWriter<SpanWriter> {
 public:
  explicit SpanWriter(MutableBytes buffer) : buffer_{buffer} {}

  MutableBytes claim(std::size_t count) {
    if (count > room()) std::abort();
    used_ += count;
    return buffer_.subspan(used_ - count, count);
  }
  [[nodiscard]] std::size_t room() const { return buffer_.size() - used_; }
  [[nodiscard]] MutableBytes written() const { return buffer_.first(used_); }

 private:
  MutableBytes buffer_;
  std::size_t used_ = 0;
};

}  // namespace spindrift
