#include "relay/port/ether/ones_sum.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace spindrift {
namespace {

using Lanes = std::uint64_t __attribute__((vector_size(32)));

// Of the 32-bit words. The whole lanes may overflow, as the sum of their upper halves tells by how much.
[[gnu::always_inline]] inline std::uint64_t sum_lanes(const std::uint8_t* bytes, std::size_t count) {
  Lanes whole{};
  Lanes upper{};
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    Lanes lanes;
    std::memcpy(&lanes, bytes + i * sizeof lanes, sizeof lanes);
    whole += lanes;
    upper += lanes >> 32U;
  }
  const Lanes sums = whole - (upper << 32U) + upper;
  return sums[0] + sums[1] + sums[2] + sums[3];
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::uint64_t sum_lanes_avx2(const std::uint8_t* bytes, std::size_t count) {
  return sum_lanes(bytes, count);
}

// By whole cache lines, with the ends masked off. There must be more than one line's worth of bytes.
[[gnu::target("avx512bw")]] std::uint16_t sum_lines(ByteView bytes) {
  using Line = std::uint64_t __attribute__((vector_size(64)));
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  const std::size_t skipped = reinterpret_cast<std::uintptr_t>(bytes.data()) % sizeof(Line);
  const std::uint8_t* start = bytes.data() - skipped;
  const std::size_t last = (skipped + bytes.size() - 1) / sizeof(Line) * sizeof(Line);
  const std::size_t spare = last + sizeof(Line) - skipped - bytes.size();
  const auto head = reinterpret_cast<Line>(_mm512_maskz_loadu_epi8(kAll << skipped, start));
  const auto tail = reinterpret_cast<Line>(_mm512_maskz_loadu_epi8(kAll >> spare, start + last));
  Line whole = head + tail;
  Line upper = (head >> 32U) + (tail >> 32U);
#pragma GCC unroll 2
  for (std::size_t at = sizeof(Line); at < last; at += sizeof(Line)) {
    Line line;
    std::memcpy(&line, start + at, sizeof line);
    whole += line;
    upper += line >> 32U;
  }
  const Line sums = whole - (upper << 32U) + upper;
  const std::uint16_t sum =
      folded(sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7]);
  // From an odd address, the words were read in the network's order already.
  return skipped % 2 == 0 ? std::rotr(sum, 8) : sum;
}
#endif

std::uint64_t sum_lanes_quickly(const std::uint8_t* bytes, std::size_t count) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_lanes_avx2(bytes, count);
#endif
  return sum_lanes(bytes, count);
}

}  // namespace

std::uint16_t ones_sum(ByteView bytes, std::uint32_t more) {
#ifdef __x86_64__
  // Processors before those with VBMI2 slow down for 512-bit instructions.
  if (bytes.size() > 64 && __builtin_cpu_supports("avx512vbmi2"))
    return folded(std::uint64_t{more} + sum_lines(bytes));
#endif
  return narrow_ones_sum(bytes, more);
}

std::uint16_t narrow_ones_sum(ByteView bytes, std::uint32_t more) {
  const std::size_t count = bytes.size() / sizeof(Lanes);
  std::uint64_t sum = count > 0 ? sum_lanes_quickly(bytes.data(), count) : 0;
  for (bytes = bytes.subspan(count * sizeof(Lanes)); bytes.size() >= 4; bytes = bytes.subspan(4))
    sum += std::bit_cast<std::uint32_t>(to_array(bytes.first<4>()));
  const auto in_order = std::bit_cast<ByteArray<2>>(folded(sum));
  sum = std::uint64_t{more} + (in_order[0] << 8U | in_order[1]);
  for (std::size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] << 8U : bytes[i];
  return folded(sum);
}

}  // namespace spindrift
