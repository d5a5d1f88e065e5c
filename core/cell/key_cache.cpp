#include "core/cell/key_cache.hpp"

#include <algorithm>
#include <bit>

namespace spindrift {
namespace {
constexpr std::uint8_t kWorthAfterHit = 255;
constexpr std::size_t kSetsAtFirst = 64;
}  // namespace

KeyCache::KeyCache(std::size_t capacity, Random& random)
    : hash_key_{Secret<KeyCache, 16>::generate(random).expose()},
      most_sets_{std::bit_floor(std::max<std::size_t>(1, capacity / kWays))},
      sets_(std::min(most_sets_, kSetsAtFirst)) {
  entries_.reserve(most_sets_ * kWays);
}

const HopKeys* KeyCache::find(SlotKeyView slot_key) {
  Search search = begin(slot_key);
  match_tags(search);
  return finish(search, slot_key);
}

KeyCache::Search KeyCache::begin(SlotKeyView slot_key) const {
  // Half of the key will do. To be admitted one must know its secret, so nobody can make a setful agree
  // there.
  const auto words =
      std::bit_cast<std::array<std::uint32_t, 4>>(hash_key_.encrypt(to_array(slot_key.first<kBlockSize>())));
  const auto set_of = [&](std::uint64_t word) {
    return static_cast<std::uint32_t>(word * sets_.size() >> 32U);
  };
  const Search search{{set_of(words[0]), set_of(words[1])}, static_cast<std::uint16_t>(words[2] | 1U), 0};
  for (const std::uint32_t set : search.sets) prefetch(sets_[set]);
  return search;
}

void KeyCache::match_tags(Search& search) const {
  // A branch for each way would be mispredicted. As it stands, this compiles to vector code.
  constexpr std::array<std::uint16_t, kWays> kBits{1, 2, 4, 8, 16, 32, 64, 128};
  const Set& one = sets_[search.sets[0]];
  const Set& other = sets_[search.sets[1]];
  std::uint16_t matches = 0;
#pragma GCC unroll 1
  for (std::size_t way = 0; way < kWays; ++way) {
    matches |= kBits[way] *
               ((one.tags[way] == search.tag ? 1 : 0) | (other.tags[way] == search.tag ? 1 << kWays : 0));
  }
  search.matches = matches;
  if (search.matches == 0) return;
  const unsigned first = std::countr_zero(search.matches);
  const Entry& likely = entries_[sets_[search.sets[first / kWays]].entries[first % kWays]];
  prefetch(likely.label);
  likely.keys.prefetch_for_header();
}

const HopKeys* KeyCache::finish(const Search& search, SlotKeyView slot_key) {
  for (unsigned matches = search.matches; matches != 0; matches &= matches - 1) {
    const unsigned first = std::countr_zero(matches);
    Set& set = sets_[search.sets[first / kWays]];
    const std::size_t way = first % kWays;
    const auto& [label, keys] = entries_[set.entries[way]];
    if (label.purged || std::memcmp(label.slot_key.data(), slot_key.data(), kSlotKeySize) != 0) continue;
    set.worth[way] = kWorthAfterHit;
    set.used_at[way] = now_;
    return &keys;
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
  if (2 * entries_.size() > sets_.size() * kWays && sets_.size() < most_sets_) double_sets();
  const Search search = begin(slot_key);
  const Offer best = std::min(offer_of(search.sets[0]), offer_of(search.sets[1]));

  Set& set = sets_[best.set];
  for (std::uint8_t& worth : set.worth) {
    if (worth > 1) --worth;
  }
  const Label label{to_array(slot_key), best.set, best.way, false};
  // There is room for an entry to every way.
  if (const auto reused = set.tags[best.way] != 0 ? set.entries[best.way] : take_idle_entry()) {
    set.entries[best.way] = *reused;
    entries_[*reused] = {label, keys};
  } else {
    set.entries[best.way] = static_cast<std::uint32_t>(entries_.size());
    entries_.push_back({label, keys});
  }
  set.tags[best.way] = search.tag;
  set.worth[best.way] = kWorthAfterHit / 2;
  set.used_at[best.way] = now_;
}

// Looks at the next few entries in turn.
std::optional<std::uint32_t> KeyCache::take_idle_entry() {
  for (std::size_t tries = std::min<std::size_t>(12, entries_.size()); tries > 0; --tries) {
    next_examined_ = (next_examined_ + 1) % entries_.size();
    const Label& label = entries_[next_examined_].label;
    Set& set = sets_[label.set];
    if (worth_of(set, label.way) > 0) continue;
    set.tags[label.way] = 0;
    set.worth[label.way] = 0;
    return next_examined_;
  }
  return std::nullopt;
}

// A set's keys divide between two new sets, where each keeps its way.
void KeyCache::double_sets() {
  const PagedTable<Set> halved = std::exchange(sets_, PagedTable<Set>(2 * sets_.size()));
  for (Entry& entry : entries_) {
    auto& [slot_key, number, way, purged] = entry.label;
    const Set& from = halved[number];
    const Search search = begin(slot_key);
    number = search.sets[search.sets[0] / 2 == number ? 0 : 1];
    Set& to = sets_[number];
    to.tags[way] = from.tags[way];
    to.worth[way] = from.worth[way];
    to.used_at[way] = from.used_at[way];
    to.entries[way] = from.entries[way];
  }
}

void KeyCache::purge(bool onion_bit) {
  const HopKeys blank{HopSecrets{{}, {}, {}}};
  for (auto& [label, keys] : entries_) {
    if (onion_bit_of(label.slot_key) != onion_bit) continue;
    label.purged = true;
    keys = blank;
    sets_[label.set].worth[label.way] = 0;
  }
}

}  // namespace spindrift
