#pragma once

#include <bit>

#include "core/base/bytes.hpp"

namespace spindrift {

inline constexpr std::size_t kBlockSize = 16;
using Block = ByteArray<kBlockSize>;
using KeyView = std::span<const std::uint8_t, 16>;

inline void xor_into(Block& target, const Block& mask) {
  for (std::size_t i = 0; i < kBlockSize; ++i) target[i] ^= mask[i];
}

// Two 64-bit halves in the little-endian order of XCTR, POLYVAL and HCTR2.
inline Block little_endian_block(std::uint64_t low, std::uint64_t high = 0) {
  if constexpr (std::endian::native == std::endian::little) {
    // One wide store: a wide load that follows two narrow ones has to wait for both to retire.
    using Halves [[gnu::vector_size(kBlockSize)]] = std::uint64_t;
    return std::bit_cast<Block>(Halves{low, high});
  }
  Block block{};
  for (std::size_t i = 0; i < 8; ++i) {
    block[i] = static_cast<std::uint8_t>(low >> (8 * i));
    block[8 + i] = static_cast<std::uint8_t>(high >> (8 * i));
  }
  return block;
}

}  // namespace spindrift
