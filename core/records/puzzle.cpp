#include "core/records/puzzle.hpp"

#include <algorithm>
#include <bit>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {
constexpr int kTriesPerSlice = 8192;
// Anything less costs no more than asking does.
constexpr double kLeastBits = 8;
}  // namespace

unsigned Puzzle::worth(const Digest& seed, std::uint64_t solution) {
  ByteArray<8> encoded{};
  SpanWriter{encoded}.u64(solution);
  return static_cast<unsigned>(
      std::countl_zero(Reader{digest("spindrift v1 solution", {seed, encoded})}.u64()));
}

std::optional<std::uint64_t> Puzzle::work() {
  for (int i = 0; i < kTriesPerSlice; ++i, ++next_) {
    if (worth(seed_, next_) >= bits_) return next_;
  }
  return std::nullopt;
}

std::uint64_t Puzzle::solve() {
  while (!work()) {
  }
  return next_;
}

unsigned Price::bits(Instant now) {
  const double dearest = terms_.free_burst + (terms_.most_bits - kLeastBits) * terms_.per_bit;
  // Bounded, so that the price falls soon after an attack that could pay even the highest.
  debt_ = std::clamp(debt_ - terms_.per_second * seconds_of(now - updated_), 0.0, 2 * dearest);
  updated_ = now;
  if (debt_ <= terms_.free_burst) return 0;
  return static_cast<unsigned>(kLeastBits + (std::min(debt_, dearest) - terms_.free_burst) / terms_.per_bit);
}

}  // namespace spindrift
