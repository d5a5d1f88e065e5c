#pragma once

#include <cstdint>
#include <map>

namespace spindrift {

struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

// A set of integers, held as disjoint ranges.
class RangeSet {
 public:
  void add(Range range);
  void remove(Range range);
  [[nodiscard]] bool covers(Range range) const;

  [[nodiscard]] bool empty() const { return ends_.empty(); }
  [[nodiscard]] Range front() const { return {ends_.begin()->first, ends_.begin()->second}; }

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;
};

}  // namespace spindrift
