#pragma once

#include <cstddef>

namespace spindrift {

// The bytes that all of a node's sessions may buffer between them.
struct Budget {
  std::size_t limit;
  std::size_t used = 0;
};

// One buffer's claim on a Budget. The first `floor` bytes are always granted, so that greedy peers can slow
// the others but not stop them; more than `ceiling` never are.
class Allowance {
 public:
  Allowance(Budget& budget, std::size_t floor, std::size_t ceiling)
      : budget_{budget}, floor_{floor}, ceiling_{ceiling} {}
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() { budget_.used -= used_; }

  [[nodiscard]] bool has_room(std::size_t bytes) const {
    return used_ + bytes <= floor_ || (used_ + bytes <= ceiling_ && budget_.used + bytes <= budget_.limit);
  }
  void take(std::size_t bytes) {
    used_ += bytes;
    budget_.used += bytes;
  }
  void give_back(std::size_t bytes) {
    used_ -= bytes;
    budget_.used -= bytes;
  }
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  Budget& budget_;
  std::size_t floor_;
  std::size_t ceiling_;
  std::size_t used_ = 0;
};

}  // namespace spindrift
