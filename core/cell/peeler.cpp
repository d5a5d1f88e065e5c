#include "core/cell/peeler.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// The fresh bytes also bound the path: nobody can have computed a head slot's MAC over them.
void join(CellView cell, Random& random) {
  copy_bytes(cell.body().first<kHeaderSize>(), cell.header());
  copy_bytes(cell.body().last<kPayloadSize>(), cell.payload());
  random.fill(cell.body().last<kHeaderSize>());
}

}  // namespace

Peeler::Peeler(PeelerCommons& commons, Random& random)
    : commons_{commons}, random_{random}, cache_{commons.cached_keys_, random} {
  cache_.set_step(commons_.now());
  commons_.caches_.push_back(&cache_);
}

Peeler::Peeler(WallTime now, const Limits& limits, Random& random)
    : Peeler{std::make_unique<PeelerCommons>(now, limits, random), random} {}

Peeler::Peeler(std::unique_ptr<PeelerCommons> commons, Random& random) : Peeler{*commons, random} {
  own_commons_ = std::move(commons);
}

Peeler::~Peeler() { std::erase(commons_.caches_, &cache_); }

void Peeler::peel_cached(std::span<const CellView> cells, std::span<Outcome> outcomes) {
  for (std::size_t at = 0; at < cells.size(); at += kBatchCells) {
    const std::size_t count = std::min(kBatchCells, cells.size() - at);
    peel_batch(cells.subspan(at, count), outcomes.subspan(at, count));
  }
}

Peeler::Outcome Peeler::peel_cached(CellView cell) {
  Outcome outcome;
  peel_batch({&cell, 1}, {&outcome, 1});
  return outcome;
}

void Peeler::peel_batch(std::span<const CellView> cells, std::span<Outcome> outcomes) {
  std::array<KeyCache::Search, kBatchCells> searches;
  for (std::size_t i = 0; i < cells.size(); ++i) searches[i] = cache_.begin(cells[i].slot_key());
  for (std::size_t i = 0; i < cells.size(); ++i) cache_.fetch(searches[i]);

  const auto settle = [&](std::size_t i, const auto& outcome) {
    outcomes[i] = outcome;
    slots_[i].keys = nullptr;
  };
  for (std::size_t i = 0; i < cells.size(); ++i) {
    slots_[i].keys = cache_.find(searches[i], cells[i].slot_key());
    if (slots_[i].keys == nullptr) {
      settle(i, Miss{});
    } else {
      reveal(cells[i], slots_[i]);
    }
  }
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (slots_[i].keys != nullptr && !authentic(cells[i], slots_[i])) settle(i, Drop::kBadMac);
  }
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (slots_[i].keys == nullptr) continue;
    if (const std::optional<Drop> drop = objection(slots_[i])) settle(i, *drop);
  }
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (slots_[i].keys != nullptr) outcomes[i] = obey(cells[i], slots_[i]);
  }
}

Peeler::Outcome Peeler::peel_uncached(CellView cell) {
  const DhPublic slot_key = to_array(cell.slot_key());
  const bool bit = onion_bit_of(slot_key);
  // X25519 ignores the top bit; the derivation below does not.
  const auto shared = agree(onion_keys().secret(bit), slot_key);
  if (!shared) return Drop::kBadKey;
  const HopKeys keys{HopSecrets{*shared, slot_key, onion_keys().schedule().key(bit).public_key}};
  Slot slot{.keys = &keys};
  reveal(cell, slot);
  if (!authentic(cell, slot)) return Drop::kBadMac;
  cache_.admit(slot_key, keys);
  if (const std::optional<Drop> drop = objection(slot)) return *drop;
  return obey(cell, slot);
}

// What this finds is not to be believed until the MAC holds. Until then it only chooses what to fetch.
void Peeler::reveal(CellView cell, Slot& slot) const {
  copy_bytes(cell.header().subspan<kHiddenOffset>(), slot.revealed);
  std::fill(slot.revealed.begin() + kHiddenSize, slot.revealed.end(), 0);
  slot.keys->xor_header_stream(to_array(cell.nonce()), slot.revealed);
  Reader in{slot.revealed};
  slot.routing = Routing::read(in, commons_.now());
  slot.place = commons_.filter().locate(to_array(cell.mac()), slot.routing.expiry);
}

bool Peeler::authentic(CellView cell, const Slot& slot) {
  const Routing& routing = slot.routing;
  const ByteView covered = routing.section == Section::kHead ? ByteView{cell.body()} : ByteView{};
  return equal_secret(slot.keys->mac(cell.header(), routing.section, routing.expiry, covered), cell.mac());
}

// If there is none, the cell has been entered in the filter.
std::optional<Drop> Peeler::objection(const Slot& slot) {
  const Step ahead = slot.routing.expiry - commons_.now();
  if (ahead < 1 || ahead > kMostStepsAhead) return Drop::kExpired;
  if (!slot.routing.valid()) return Drop::kBadCommand;
  const ReplayFilter::Verdict verdict = commons_.filter().check_and_add(slot.place);
  if (verdict == ReplayFilter::Verdict::kNew) return std::nullopt;
  return verdict == ReplayFilter::Verdict::kSeen ? Drop::kReplayed : Drop::kFilterFull;
}

Peeler::Outcome Peeler::obey(CellView cell, const Slot& slot) {
  const HopKeys& keys = *slot.keys;
  const Routing& routing = slot.routing;
  const Block nonce = to_array(cell.nonce());
  if (routing.command == Command::kDeliver) return ToRole{routing.target, keys.deliver_key(nonce)};
  if (routing.section == Section::kHead) {
    keys.xor_body_stream(nonce, cell.body());
  } else {
    keys.encipher_body(nonce, cell.body());
  }
  if (routing.command == Command::kJoin) {
    join(cell, random_);
    return ToRelay{RelayId{routing.target}, true};
  }
  SpanWriter{cell.header()}
      .bytes(keys.next_nonce(nonce))
      .bytes(ByteView{slot.revealed}.subspan(kRoutingSize, kSlots * kSlotSize));
  if (routing.command == Command::kHandOver) return ToClient{Handle{routing.target}};
  return ToRelay{RelayId{routing.target}, false};
}

}  // namespace spindrift
