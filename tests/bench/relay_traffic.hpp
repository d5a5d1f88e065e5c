#pragma once

#include "core/cell/peeler.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/link/mask.hpp"
#include "core/records/relay_table.hpp"

namespace spindrift {

struct Arrival {
  const Relay* from = nullptr;
  Datagram bytes{};
};

// One relay's neighbours and its clients' keys, and the cells that they send it.
class RelayTraffic {
 public:
  static constexpr WallTime kNow{1'800'000'000s};
  static constexpr std::size_t kNeighbours = 100;

  RelayTraffic(const OnionSchedule& onion, std::size_t keys);

  [[nodiscard]] const RelayTable::Ptr& relays() const { return relays_; }
  [[nodiscard]] std::size_t keys() const { return keys_.size(); }

  // A valid, masked cell that has not been seen before, between two neighbours drawn at random. Half have a
  // tail slot and half a head slot, and a third of those join, as on a path of three and three.
  void make(Arrival& arrival, std::size_t key);
  void make(Arrival& arrival) { make(arrival, random_.below(keys_.size())); }

 private:
  ChaChaRandom random_{1};
  RelayTable::Ptr relays_;
  std::vector<LinkMask> masks_;  // In the order of the table.
  std::vector<SlotKey> keys_;
};

}  // namespace spindrift
