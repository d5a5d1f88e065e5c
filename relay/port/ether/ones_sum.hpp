#pragma once

#include <bit>

#include "core/base/bytes.hpp"

namespace spindrift {

// Adds a number's four 16-bit parts, and their carries.
inline std::uint16_t folded(std::uint64_t sum) {
  const auto half = static_cast<std::uint32_t>((sum + std::rotr(sum, 32)) >> 32U);
  return static_cast<std::uint16_t>((half + std::rotr(half, 16)) >> 16U);
}

// The one's complement sum of RFC 1071 over the bytes and one more number. Bytes that hold their own correct
// checksum give 0xffff. Unlike `Checksum` it uses wide vectors where it can, since every cell passes here
// twice.
std::uint16_t ones_sum(ByteView bytes, std::uint32_t more = 0);
// The same, as on a processor without AVX-512.
std::uint16_t narrow_ones_sum(ByteView bytes, std::uint32_t more = 0);

}  // namespace spindrift
