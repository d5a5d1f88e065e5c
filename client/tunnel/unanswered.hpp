#pragma once

#include <algorithm>

#include "core/base/time.hpp"

namespace spindrift {

// Attempts through an exit since anything last came back by it. An exit may answer its checks and still
// forward nothing; then this is the only sign, though a destination that is down looks the same.
class Unanswered {
 public:
  void on_attempt(Instant now) {
    if (now - last_ > kMemory) count_ = 0;
    if (count_ == 0) first_ = now;
    count_ = std::min(count_ + 1, kLeastCount);
    last_ = now;
  }
  void on_answer() { count_ = 0; }
  [[nodiscard]] bool is_alarming(Instant now) const {
    return count_ == kLeastCount && now - first_ >= kPatience && now - last_ <= kMemory;
  }

 private:
  static constexpr unsigned kLeastCount = 3;
  static constexpr Duration kPatience = 8s;
  static constexpr Duration kMemory = 30s;

  unsigned count_ = 0;
  Instant first_ = kLongAgo;
  Instant last_ = kLongAgo;
};

}  // namespace spindrift
