#include "core/cell/key_cache.hpp"

#include <algorithm>

namespace spindrift {
namespace {
constexpr std::uint8_t kWorthAfterHit = 255;
}

KeyCache::KeyCache(std::size_t capacity, Random& random)
    : hash_{random}, sets_(std::max<std::size_t>(1, capacity / kWays)) {
  entries_.reserve(sets_.size() * kWays);
}

const HopKeys* KeyCache::find(SlotKeyView slot_key) {
  const std::uint64_t hash = hash_(slot_key);
  for (Way& way : set_of(hash)) {
    if (way.tag != static_cast<std::uint16_t>(hash) || way.entry == kNoEntry) continue;
    const std::optional<Entry>& entry = entries_[way.entry];
    if (!entry || !std::ranges::equal(entry->slot_key, slot_key)) continue;
    way.worth = kWorthAfterHit;
    return &entry->keys;
  }
  return nullptr;
}

void KeyCache::admit(SlotKeyView slot_key, const HopKeys& keys) {
  const std::uint64_t hash = hash_(slot_key);
  Set& set = set_of(hash);
  Way& victim = *std::ranges::min_element(set, {}, &Way::worth);
  for (Way& way : set) {
    if (way.worth > 1) --way.worth;
  }
  if (victim.entry == kNoEntry) {
    victim.entry = static_cast<std::uint32_t>(entries_.size());
    entries_.emplace_back();
  }
  entries_[victim.entry] = Entry{to_array(slot_key), keys};
  victim.tag = static_cast<std::uint16_t>(hash);
  victim.worth = kWorthAfterHit / 2;
}

void KeyCache::purge(bool onion_bit) {
  for (Set& set : sets_) {
    for (Way& way : set) {
      if (way.entry == kNoEntry) continue;
      std::optional<Entry>& entry = entries_[way.entry];
      if (!entry || onion_bit_of(entry->slot_key) != onion_bit) continue;
      entry.reset();
      way.worth = 0;
    }
  }
}

}  // namespace spindrift
