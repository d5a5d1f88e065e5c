#pragma once

#include <unordered_map>

#include "core/link/mask.hpp"
#include "core/records/relay_table.hpp"

namespace spindrift {

// The masks between this relay and each listed one. They derive from the two ends' onion keys when first
// needed, so there is no handshake, and they are bounded by the size of the list. For one thread.
class RelayLinks {
 public:
  // One cell of a batch, and the relay that it comes from or goes to.
  struct Crossing {
    const Relay* relay;
    CellView cell;
    bool ok = false;  // Set to what apply() or remove() would return for this cell alone.
  };

  explicit RelayLinks(const OnionKeys& own) : own_{own} {}

  // Forgets the masks of relays that have left or changed their keys.
  void retain(const RelayTable& relays);
  void forget_own_key(bool bit);

  // False if the neighbour's key is of low order.
  [[nodiscard]] bool apply(const Relay& to, WallTime now, CellView cell);
  // Tries every pair of live keys, since the two clocks and views of a switch may differ.
  [[nodiscard]] bool remove(const Relay& from, WallTime now, CellView cell);

  // The same for many cells, but quicker.
  void apply(WallTime now, std::span<Crossing> crossings);
  void remove(WallTime now, std::span<Crossing> crossings);

 private:
  struct Pairing {
    bool derived = false;
    std::unique_ptr<LinkMasks> masks;
  };
  struct Neighbour {
    std::array<DhPublic, 2> keys{};
    std::array<Pairing, 4> pairings;  // Indexed by our bit, then theirs.
  };

  // Spares a cell the map's chain of pointers. The id is 48 bits, and the pairing takes two more.
  struct Shortcut {
    std::uint64_t id_and_pairing = ~std::uint64_t{0};
    const LinkMasks* masks = nullptr;
  };
  static constexpr std::size_t kLeastShortcuts = 4096;

  const LinkMasks* current_masks(const Relay& relay, WallTime now);
  const LinkMasks* masks(const Relay& relay, bool own_bit, bool their_bit);
  const LinkMasks* look_up(const Relay& relay, bool own_bit, bool their_bit);
  [[nodiscard, gnu::cold]] std::unique_ptr<LinkMasks> derive_masks(const Relay& relay, bool own_bit,
                                                                   bool their_bit) const;

  const OnionKeys& own_;
  std::unordered_map<RelayId, Neighbour> neighbours_;
  std::vector<Shortcut> shortcuts_{kLeastShortcuts};  // A power of two of them.
  LinkMask::Batch batch_;
};

}  // namespace spindrift
