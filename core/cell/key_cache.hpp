#pragma once

#include <optional>

#include "core/cell/hop_keys.hpp"
#include "core/cell/pages.hpp"

namespace spindrift {

using SlotKeyView = std::span<const std::uint8_t, kSlotKeySize>;

// Saves a relay the X25519 for slot keys that it has seen. A secret hash gives each key a choice of two
// sets. Idle keys make way before more memory is touched, so the memory follows the keys in use.
class KeyCache {
 public:
  // A look-up in progress. Each of its three steps starts fetching what the next reads.
  struct Search {
    std::array<std::uint32_t, 2> sets;
    std::uint16_t tag;
    std::uint16_t matches;  // A bit for each way of the two sets that has the tag.
  };

  // The capacity is rounded down to a power of two.
  KeyCache(std::size_t capacity, Random& random);

  [[nodiscard]] Search begin(SlotKeyView slot_key) const;
  void match_tags(Search& search) const;
  // Null for a miss. The keys stay valid until the next admit() or purge().
  [[nodiscard]] const HopKeys* finish(const Search& search, SlotKeyView slot_key);
  [[nodiscard]] const HopKeys* find(SlotKeyView slot_key);

  void admit(SlotKeyView slot_key, const HopKeys& keys);
  // Wipes every entry that was derived from the onion key with this bit.
  void purge(bool onion_bit);
  void set_step(Step now) { now_ = static_cast<std::uint8_t>(now); }
  [[nodiscard]] std::size_t entries() const { return entries_.size(); }
  static constexpr std::size_t bytes_per_key() { return sizeof(Entry) + sizeof(Set) / kWays; }

 private:
  static constexpr std::size_t kWays = 8;

  struct Label {
    DhPublic slot_key;
    std::uint32_t set;  // Where the entry's way is.
    std::uint32_t way;
    bool purged;
  };
  struct Entry {
    Label label;
    alignas(kCacheLineSize) HopKeys keys;
  };
  struct alignas(kCacheLineSize) Set {
    std::array<std::uint16_t, kWays> tags;  // Zero where a way has no entry.
    // Hits raise it and admissions to the set wear it down, so keys in use outlast keys that came once.
    std::array<std::uint8_t, kWays> worth;
    std::array<std::uint8_t, kWays> used_at;
    std::array<std::uint32_t, kWays> entries;
  };

  // Zero for a way that is empty, purged or idle.
  [[nodiscard]] std::uint8_t worth_of(const Set& set, std::size_t way) const;
  [[nodiscard]] std::optional<std::uint32_t> take_idle_entry();
  void double_sets();

  Aes128 hash_key_;
  std::size_t most_sets_;
  PagedTable<Set> sets_;
  PagedTable<Entry> entries_;
  std::uint32_t next_examined_ = 0;
  std::uint8_t now_ = 0;
};

}  // namespace spindrift
