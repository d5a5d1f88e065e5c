#pragma once

#include "core/link/relay_links.hpp"
#include "tests/bench/relay_traffic.hpp"

namespace spindrift {

// What the benchmark times: one thread's work from link in to link out. The benchmark needs only the
// constructor and forward(), so anything that has those can stand here.
class RelayStage {
 public:
  RelayStage(PeelerCommons& commons, RelayTable::Ptr relays)
      : relays_{std::move(relays)}, peeler_{commons, random_}, links_{commons.onion_keys()} {}

  // Works in place, and returns how many cells are ready to leave.
  std::size_t forward(std::span<Arrival> arrivals) {
    std::size_t sent = 0;
    for (std::size_t at = 0; at < arrivals.size(); at += kBatchCells) {
      sent += forward_batch(arrivals.subspan(at, std::min(kBatchCells, arrivals.size() - at)));
    }
    return sent;
  }

 private:
  std::size_t forward_batch(std::span<Arrival> arrivals) {
    crossings_.clear();
    for (Arrival& arrival : arrivals) crossings_.push_back({arrival.from, CellView{arrival.bytes}});
    links_.remove(RelayTraffic::kNow, crossings_);

    cells_.clear();
    for (const RelayLinks::Crossing& crossing : crossings_) {
      if (crossing.ok) cells_.push_back(crossing.cell);
    }
    peeler_.peel_cached(cells_, outcomes_);

    crossings_.clear();
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      if (std::holds_alternative<Peeler::Miss>(outcomes_[i])) outcomes_[i] = peeler_.peel_uncached(cells_[i]);
      const auto* to = std::get_if<Peeler::ToRelay>(&outcomes_[i]);
      if (const Relay* next = to != nullptr ? relays_->find(to->relay) : nullptr)
        crossings_.push_back({next, cells_[i]});
    }
    links_.apply(RelayTraffic::kNow, crossings_);
    return std::ranges::count(crossings_, true, &RelayLinks::Crossing::ok);
  }

  ChaChaRandom random_;
  RelayTable::Ptr relays_;
  Peeler peeler_;
  RelayLinks links_;
  std::vector<RelayLinks::Crossing> crossings_;
  std::vector<CellView> cells_;
  std::array<Peeler::Outcome, kBatchCells> outcomes_;
};

}  // namespace spindrift
