#pragma once

#include <variant>

#include "core/base/drops.hpp"
#include "core/cell/key_cache.hpp"
#include "core/cell/onion_keys.hpp"
#include "core/cell/replay_filter.hpp"
#include "core/cell/routing.hpp"

namespace spindrift {

// A relay's work on one cell, between the two link masks: it checks the first slot and takes its layer off.
class Peeler {
 public:
  struct Limits {
    std::size_t cached_keys = 16'384;
    std::size_t filter_bytes = std::size_t{256} << 20U;
  };
  // The slot's key is not in the cache. The cell is untouched.
  struct Miss {};
  // The cell is ready for its next link.
  struct ToRelay {
    RelayId relay;
    bool joined;
  };
  struct ToClient {
    Handle handle;
  };
  struct ToRole {
    std::uint64_t role;
    PayloadKey payload_key;
  };
  using Outcome = std::variant<Drop, Miss, ToRelay, ToClient, ToRole>;

  Peeler(WallTime now, const Limits& limits, Random& random);

  // Moves time on, never back. Returns true if that replaced an onion key.
  bool advance(WallTime now);

  Outcome peel_cached(CellView cell);
  // Pays for an X25519, and never returns Miss.
  Outcome peel_uncached(CellView cell);

  [[nodiscard]] const OnionKeys& onion_keys() const { return onion_keys_; }
  [[nodiscard]] std::size_t filter_bytes() const { return filter_.bytes(); }

 private:
  struct Slot {
    Routing routing;
    ReplayFilter::Place place;
    HopKeys::HeaderStream revealed;
  };

  [[nodiscard]] bool authenticate(const HopKeys& keys, CellView cell, Slot& slot) const;
  Outcome transform(const HopKeys& keys, const Slot& slot, CellView cell);
  Outcome obey(const HopKeys& keys, const Slot& slot, CellView cell);

  Random& random_;
  Step now_;
  OnionKeys onion_keys_;
  KeyCache cache_;
  ReplayFilter filter_;
};

}  // namespace spindrift
