#pragma once

#include <optional>

#include "core/base/random.hpp"

namespace spindrift {

// Shifts the sequence numbers of one flow's local end by a secret amount, new for each connection. Linux's
// initial numbers hold a clock, whose skew would tell this machine from others.
class SequenceMask {
 public:
  // Each takes a normalised TCP header without its checksum: the first from the local end, the second for it.
  void hide(MutableBytes segment, Random& random);
  void restore(MutableBytes segment, Random& random);

  // The true number in the local end's last SYN.
  [[nodiscard]] std::uint32_t initial() const { return initial_.value_or(0); }

 private:
  std::uint32_t offset(Random& random);

  std::optional<std::uint32_t> offset_;
  std::optional<std::uint32_t> initial_;
};

}  // namespace spindrift
