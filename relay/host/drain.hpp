#pragma once

#include <cstdint>

#include "core/base/time.hpp"

namespace spindrift {

// Says when a relay that is leaving may stop: once its cells have ceased, or its patience has.
class Drain {
 public:
  static constexpr Duration kQuiet = 1s;

  Drain(Instant now, Duration grace, std::uint64_t cells)
      : deadline_{now + grace}, last_busy_{now}, cells_{cells} {}

  // `cells` is how many the relay has carried in all.
  [[nodiscard]] bool over(Instant now, std::uint64_t cells) {
    if (cells != cells_) last_busy_ = now;
    cells_ = cells;
    return now >= deadline_ || now - last_busy_ >= kQuiet;
  }

 private:
  Instant deadline_;
  Instant last_busy_;
  std::uint64_t cells_;
};

}  // namespace spindrift
