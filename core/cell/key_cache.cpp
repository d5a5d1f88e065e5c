#include "core/cell/key_cache.hpp"

#include <algorithm>
#include <bit>

namespace spindrift {
namespace {
constexpr std::uint8_t kWorthAfterHit = 255;
}

KeyCache::KeyCache(std::size_t capacity, Random& random)
    : hash_key_{Secret<KeyCache, 16>::generate(random).expose()},
      sets_(std::max<std::size_t>(1, capacity / kWays)) {
  entries_.reserve(sets_.size() * kWays);
}

KeyCache::Search KeyCache::begin(SlotKeyView slot_key) const {
  // Half of the key will do. To be admitted one must know its secret, so nobody can make a setful agree
  // there.
  const auto hash =
      std::bit_cast<std::array<std::uint32_t, 4>>(hash_key_.encrypt(to_array(slot_key.first<kBlockSize>())));
  Search search{.tag = static_cast<std::uint16_t>(hash[2] | 1U)};
  for (std::size_t i = 0; i < search.sets.size(); ++i) {
    search.sets[i] = std::uint64_t{hash[i]} * sets_.size() >> 32U;
    prefetch(sets_[search.sets[i]]);
  }
  return search;
}

// A bit for each way of the two sets that has the tag. A branch for each would be mispredicted.
unsigned KeyCache::matches(const Search& search) const {
  unsigned found = 0;
  for (std::size_t i = 0; i < search.sets.size(); ++i) {
    const Set& set = sets_[search.sets[i]];
    for (std::size_t way = 0; way < kWays; ++way)
      found |= (set.tags[way] == search.tag ? 1U : 0U) << (i * kWays + way);
  }
  return found;
}

void KeyCache::fetch(const Search& search) const {
  const unsigned found = matches(search);
  if (found == 0) return;
  const unsigned first = std::countr_zero(found);
  prefetch(entries_[sets_[search.sets[first / kWays]].entries[first % kWays]]);
}

const HopKeys* KeyCache::find(const Search& search, SlotKeyView slot_key) {
  for (unsigned found = matches(search); found != 0; found &= found - 1) {
    const unsigned first = std::countr_zero(found);
    Set& set = sets_[search.sets[first / kWays]];
    const std::size_t way = first % kWays;
    const Entry& entry = entries_[set.entries[way]];
    if (std::memcmp(entry.slot_key.data(), slot_key.data(), kSlotKeySize) != 0 || !entry.keys) continue;
    set.worth[way] = kWorthAfterHit;
    set.used_at[way] = now_;
    return &*entry.keys;
  }
  return nullptr;
}

std::uint8_t KeyCache::worth_of(const Set& set, std::size_t way) const {
  return static_cast<std::uint8_t>(now_ - set.used_at[way]) > kMostStepsAhead ? 0 : set.worth[way];
}

void KeyCache::admit(SlotKeyView slot_key, const HopKeys& keys) {
  struct Offer {
    std::uint8_t worth = kWorthAfterHit;  // Of the way that would go.
    std::size_t ways_in_use = 0;
    std::uint32_t set = 0;
    std::uint32_t way = 0;
    auto operator<=>(const Offer&) const = default;
  };
  const auto offer_of = [&](std::uint32_t set) {
    Offer offer{.set = set};
    for (std::uint32_t way = 0; way < kWays; ++way) {
      const std::uint8_t worth = worth_of(sets_[set], way);
      if (worth > 0) ++offer.ways_in_use;
      if (worth >= offer.worth) continue;
      offer.worth = worth;
      offer.way = way;
    }
    return offer;
  };
  const Search search = begin(slot_key);
  const Offer best = std::min(offer_of(search.sets[0]), offer_of(search.sets[1]));

  Set& set = sets_[best.set];
  for (std::uint8_t& worth : set.worth) {
    if (worth > 1) --worth;
  }
  if (set.tags[best.way] == 0) set.entries[best.way] = spare_entry();
  set.tags[best.way] = search.tag;
  set.worth[best.way] = kWorthAfterHit / 2;
  set.used_at[best.way] = now_;
  Entry& entry = entries_[set.entries[best.way]];
  entry.slot_key = to_array(slot_key);
  entry.set = best.set;
  entry.way = best.way;
  entry.keys = keys;
}

// Looks at the next few entries in turn for one that is not in use. There is room for one to every way.
std::uint32_t KeyCache::spare_entry() {
  for (std::size_t tries = std::min<std::size_t>(12, entries_.size()); tries > 0; --tries) {
    next_examined_ = (next_examined_ + 1) % entries_.size();
    const Entry& entry = entries_[next_examined_];
    Set& set = sets_[entry.set];
    if (worth_of(set, entry.way) > 0) continue;
    set.tags[entry.way] = 0;
    set.worth[entry.way] = 0;
    return next_examined_;
  }
  entries_.emplace_back();
  return static_cast<std::uint32_t>(entries_.size() - 1);
}

void KeyCache::purge(bool onion_bit) {
  for (Entry& entry : entries_) {
    if (onion_bit_of(entry.slot_key) != onion_bit) continue;
    entry.keys.reset();
    sets_[entry.set].worth[entry.way] = 0;
  }
}

}  // namespace spindrift
