#pragma once

#include <vector>

#include "core/cell/expiry.hpp"
#include "core/crypto/aes.hpp"

namespace spindrift {

// Remembers the MAC of every cell until the cell expires, in blocked Bloom filters.
//
// A MAC covers its absolute expiry, so a replay can only fall in the same expiry step as the original. Each
// step therefore has filters of its own: a look-up reads no others, and they go when the step has passed.
class ReplayFilter {
 public:
  enum class Verdict : std::uint8_t { kNew, kSeen, kFull };

  // Where a MAC stands in the filters.
  struct Place {
    std::array<std::uint64_t, 2> index;
    Step expiry;
  };

  ReplayFilter(std::size_t most_bytes, Random& random);

  // Also starts fetching the place's memory, which is never in the cache, so call it well ahead.
  [[nodiscard]] Place locate(const Block& mac, Step expiry) const;
  // `expiry` must lie after the last step given to forget_expired(), and at most kMostStepsAhead after.
  Verdict check_and_add(const Place& place);
  Verdict check_and_add(const Block& mac, Step expiry) { return check_and_add(locate(mac, expiry)); }
  void forget_expired(Step now);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  // An entry sets one bit in each word of one line.
  struct alignas(64) Line {
    std::array<std::uint32_t, 16> words{};
  };
  struct Generation {
    Step expiry = 0;
    std::size_t entries = 0;
    std::size_t lines = 0;
    std::vector<std::vector<Line>> filters;  // The last one takes new entries.
  };

  // At this load one filter errs 2 times in 10^8, which leaves room for all that one step can have.
  static constexpr std::size_t kEntriesPerLine = 8;
  static constexpr std::size_t kLeastLines = 256;

  Generation& generation_of(Step expiry) { return generations_[expiry & 15]; }
  static std::size_t line_of(const Place& place, std::size_t lines) {
    return (place.index[1] >> 32U) * lines >> 32U;
  }
  bool grow(Generation& generation);

  Aes128 index_key_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::array<Generation, 16> generations_;
  static_assert(kMostStepsAhead < 16);
};

}  // namespace spindrift
