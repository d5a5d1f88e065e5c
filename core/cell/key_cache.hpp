#pragma once

#include <optional>
#include <vector>

#include "core/cell/hop_keys.hpp"
#include "core/crypto/hash.hpp"

namespace spindrift {

using SlotKeyView = std::span<const std::uint8_t, kSlotKeySize>;

// Saves a relay the X25519 for slot keys that it has seen. Set-associative under a secret hash; it reserves
// its memory once and touches it only as entries arrive.
class KeyCache {
 public:
  KeyCache(std::size_t capacity, Random& random);

  [[nodiscard]] const HopKeys* find(SlotKeyView slot_key);
  void admit(SlotKeyView slot_key, const HopKeys& keys);
  // Wipes every entry that was derived from the onion key with this bit.
  void purge(bool onion_bit);

 private:
  static constexpr std::size_t kWays = 8;
  static constexpr std::uint32_t kNoEntry = ~0U;

  struct Entry {
    DhPublic slot_key;
    HopKeys keys;
  };
  struct Way {
    std::uint32_t entry = kNoEntry;
    std::uint16_t tag = 0;
    // Hits raise it and admissions to the set wear it down, so keys in use outlast keys that came once.
    std::uint8_t worth = 0;
  };
  using Set = std::array<Way, kWays>;

  Set& set_of(std::uint64_t hash) { return sets_[(hash >> 32U) * sets_.size() >> 32U]; }

  ShortHash hash_;
  std::vector<Set> sets_;
  std::vector<std::optional<Entry>> entries_;
};

}  // namespace spindrift
