#pragma once

#include "core/base/bytes.hpp"

namespace spindrift {

// The one parser of bytes from outside. Integers are big-endian. A read past the end fails the reader for
// good and yields zeros or an empty view, so a parser reads every field and asks ok() or done() once.
class Reader {
 public:
  explicit Reader(ByteView bytes) : rest_{bytes} {}

  ByteView take(std::size_t count) {
    if (count > rest_.size()) {
      fail();
      return {};
    }
    const ByteView taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }
  ByteView rest() { return take(rest_.size()); }

  template <std::size_t N>
  ByteArray<N> array() {
    ByteArray<N> out{};
    copy_bytes(take(N), out);
    return out;
  }

  std::uint64_t integer(std::size_t width) {
    std::uint64_t value = 0;
    for (const std::uint8_t byte : take(width)) value = value << 8U | byte;
    return value;
  }
  std::uint8_t u8() { return static_cast<std::uint8_t>(integer(1)); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(integer(2)); }
  std::uint32_t u32() { return static_cast<std::uint32_t>(integer(4)); }
  std::uint64_t u48() { return integer(6); }
  std::uint64_t u64() { return integer(8); }

  // Bytes that follow their own length, which is `width` bytes wide.
  ByteView sized(std::size_t width) { return take(integer(width)); }

  void require(bool condition) {
    if (!condition) fail();
  }
  void fail() {
    failed_ = true;
    rest_ = {};
  }

  [[nodiscard]] std::size_t remaining() const { return rest_.size(); }
  [[nodiscard]] bool ok() const { return !failed_; }
  [[nodiscard]] bool done() const { return ok() && rest_.empty(); }

 private:
  ByteView rest_;
  bool failed_ = false;
};

}  // namespace spindrift
