#pragma once

#include "relay/directory/office.hpp"

namespace spindrift {

// Of an authority's front ends, one at a time votes on the list: two would contradict each other. They take
// turns through the store.
class Chair {
 public:
  static constexpr Duration kTerm = 15s;

  explicit Chair(Office& office) : office_{office} {}

  Instant poll();
  [[nodiscard]] bool held() const;

 private:
  [[nodiscard]] bool alone() const;
  void stand(const Store::Entry& entry);

  Office& office_;
  Instant held_until_ = kLongAgo;
  Instant next_try_ = kLongAgo;
};

}  // namespace spindrift
