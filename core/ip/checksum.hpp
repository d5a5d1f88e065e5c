#pragma once

#include "core/base/bytes.hpp"

namespace spindrift {

// The Internet checksum (RFC 1071).
class Checksum {
 public:
  // Only the last bytes added may be odd in number.
  Checksum& add(ByteView bytes);
  Checksum& add_word(std::uint16_t word) {
    sum_ += word;
    return *this;
  }
  [[nodiscard]] std::uint16_t value() const;

 private:
  std::uint64_t sum_ = 0;
};

}  // namespace spindrift
