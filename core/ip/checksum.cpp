#include "core/ip/checksum.hpp"

#include <bit>

namespace spindrift {
namespace {

std::uint16_t fold(std::uint64_t sum) {
  while (sum > 0xffff) sum = (sum & 0xffffU) + (sum >> 16U);
  return static_cast<std::uint16_t>(sum);
}

}  // namespace

Checksum& Checksum::add(ByteView bytes) {
  // The sum is the same in either byte order, and a wide total has no carries: so this loop vectorises.
  const std::size_t words = bytes.size() / 4;
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < words; ++i) {
    std::uint32_t word = 0;
    std::memcpy(&word, bytes.data() + i * 4, 4);
    sum += word;
  }
  ByteArray<4> tail{};
  copy_bytes(bytes.subspan(words * 4), tail);
  const auto folded = std::bit_cast<ByteArray<2>>(fold(sum + std::bit_cast<std::uint32_t>(tail)));
  return add_word(static_cast<std::uint16_t>(folded[0] << 8U | folded[1]));
}

std::uint16_t Checksum::value() const { return static_cast<std::uint16_t>(~fold(sum_)); }

}  // namespace spindrift
