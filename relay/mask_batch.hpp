#pragma once

#include <bitset>
#include <vector>

#include "core/link/mask.hpp"

namespace spindrift {

// Masks or unmasks up to kBatchCells datagrams, each under its own mask. Either empties it.
class MaskBatch {
 public:
  MaskBatch() { jobs_.reserve(kBatchCells); }

  void add(const LinkMask& mask, CellView cell) { jobs_.emplace_back(&mask, cell); }
  void apply(LinkType type) {
    for (const auto& [mask, cell] : jobs_) mask->apply(type, cell);
    jobs_.clear();
  }
  // Returns a bit for each datagram, from the lowest, that was of this type. The others stay as they were.
  std::bitset<kBatchCells> remove(LinkType type) {
    std::bitset<kBatchCells> removed;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      const std::optional<LinkType> found = jobs_[i].first->remove(jobs_[i].second);
      removed[i] = found == type;
      if (found && found != type) jobs_[i].first->apply(*found, jobs_[i].second);
    }
    jobs_.clear();
    return removed;
  }

 private:
  std::vector<std::pair<const LinkMask*, CellView>> jobs_;
};

}  // namespace spindrift
