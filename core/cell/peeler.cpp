#include "core/cell/peeler.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// The fresh bytes also bound the path: nobody can have computed a head slot's MAC over them.
void join(CellView cell, Random& random) {
  copy_bytes(cell.body().first<kHeaderSize>(), cell.header());
  copy_bytes(cell.body().last<kPayloadSize>(), cell.payload());
  // A keystream under a key that is used once is quicker than drawing so many bytes.
  Aes128{Secret<Peeler, 16>::generate(random).expose()}.xctr({}, cell.body().last<kHeaderSize>());
}

}  // namespace

Peeler::Peeler(PeelerCommons& commons, Random& random)
    : commons_{commons}, random_{random}, cache_{commons.cached_keys_, random} {
  commons_.enrol(cache_);
}

Peeler::Peeler(WallTime now, const Limits& limits, Random& random)
    : Peeler{std::make_unique<PeelerCommons>(now, limits, random), random} {}

Peeler::Peeler(std::unique_ptr<PeelerCommons> commons, Random& random) : Peeler{*commons, random} {
  own_commons_ = std::move(commons);
}

Peeler::~Peeler() { commons_.dismiss(cache_); }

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

// The cells follow one another through the stages. Each stage starts fetching what a later one reads, so the
// memory for one cell arrives during the cipher work for those ahead of it.
void Peeler::peel_batch(std::span<const CellView> cells, std::span<Outcome> outcomes) {
  constexpr std::size_t kTurnsInPipeline = 7;
  static_assert(kTurnsInPipeline < std::tuple_size_v<decltype(scratch_)>);
  const std::size_t count = cells.size();
  std::array<KeyCache::Search, kBatchCells> searches;
  for (std::size_t i = 0; i < count; ++i) searches[i] = cache_.begin(cells[i].slot_key());

  // Before the first cell reaches a stage, the stage's `i` wraps round to a great number.
  const auto under_way = [&](std::size_t i) { return i < count && slots_[i].keys != nullptr; };
  for (std::size_t turn = 0; turn < count + kTurnsInPipeline; ++turn) {
    if (const std::size_t i = turn; i < count) cache_.match_tags(searches[i]);
    // Straight after the cache's fetch, so that the two wait for the TLB together.
    if (const std::size_t i = turn - 7; under_way(i)) commons_.filter().prefetch(slots_[i].place);
    if (const std::size_t i = turn - 7; under_way(i)) transform(cells[i], slots_[i], outcomes[i]);
    if (const std::size_t i = turn - 4; under_way(i)) reveal(cells[i], slots_[i]);
    if (const std::size_t i = turn - 6; under_way(i)) judge(cells[i], slots_[i], outcomes[i]);
    if (const std::size_t i = turn - 3; i < count) {
      slots_[i].scratch = &scratch_[i % scratch_.size()];
      slots_[i].keys = cache_.finish(searches[i], cells[i].slot_key());
      if (slots_[i].keys == nullptr) outcomes[i] = Miss{};
      if (under_way(i)) take_header(cells[i], slots_[i]);
    }
    if (const std::size_t i = turn - 5; under_way(i)) read_routing(cells[i], slots_[i]);
  }
  // Apart from the rest, because taking a lock waits for all the work that is in flight.
  for (std::size_t i = 0; i < count; ++i) {
    if (under_way(i)) refuse_replay(slots_[i], outcomes[i]);
  }
}

Peeler::Outcome Peeler::peel_uncached(CellView cell) {
  const DhPublic slot_key = to_array(cell.slot_key());
  const bool bit = onion_bit_of(slot_key);
  // X25519 ignores the top bit; the derivation below does not.
  const auto shared = agree(onion_keys().secret(bit), slot_key);
  if (!shared) return Drop::kBadKey;
  const HopKeys keys{HopSecrets{*shared, slot_key, onion_keys().schedule().key(bit).public_key}};
  Slot slot{.scratch = scratch_.data(), .keys = &keys};
  Outcome outcome;
  take_header(cell, slot);
  reveal(cell, slot);
  read_routing(cell, slot);
  judge(cell, slot, outcome);
  if (slot.keys == nullptr && std::get<Drop>(outcome) == Drop::kBadMac) return outcome;
  cache_.admit(slot_key, keys);
  if (slot.keys == nullptr) return outcome;
  transform(cell, slot, outcome);
  refuse_replay(slot, outcome);
  return outcome;
}

inline void Peeler::take_header(CellView cell, Slot& slot) {
  slot.keys->prefetch_for_mac();
  copy_bytes(cell.header().subspan<kHiddenOffset>(), slot.scratch->revealed);
  std::fill(slot.scratch->revealed.begin() + kHiddenSize, slot.scratch->revealed.end(), 0);
}

inline void Peeler::reveal(CellView cell, Slot& slot) {
  slot.keys->xor_header_stream(to_array(cell.nonce()), slot.scratch->revealed);
}

// The routing is not to be believed until the MAC holds. Until then it only says what to hash and to fetch.
inline void Peeler::read_routing(CellView cell, Slot& slot) const {
  Reader in{slot.scratch->revealed};
  slot.routing = Routing::read(in, commons_.now());
  slot.keys->prefetch_for_body(slot.routing.section);
  commons_.filter().locate(to_array(cell.mac()), slot.routing.expiry, slot.place);
  HopKeys::write_mac_input(cell.header(), slot.routing.section, slot.routing.expiry, slot.scratch->mac_input);
}

inline void Peeler::judge(CellView cell, Slot& slot, Outcome& outcome) const {
  const Routing& routing = slot.routing;
  const auto turn_away = [&](Drop reason) {
    outcome = reason;
    slot.keys = nullptr;
  };
  const ByteView covered = routing.section == Section::kHead ? ByteView{cell.body()} : ByteView{};
  if (!equal_mac(slot.keys->mac(slot.scratch->mac_input, covered), cell.mac()))
    return turn_away(Drop::kBadMac);
  const Step ahead = routing.expiry - commons_.now();
  if (ahead < 1 || ahead > kMostStepsAhead) return turn_away(Drop::kExpired);
  if (!routing.valid()) turn_away(Drop::kBadCommand);
}

// The cipher runs while the filter's memory is on its way. A replay's result is thrown away.
inline void Peeler::transform(CellView cell, const Slot& slot, Outcome& outcome) {
  const HopKeys& keys = *slot.keys;
  const Routing& routing = slot.routing;
  const Block nonce = to_array(cell.nonce());
  if (routing.command == Command::kDeliver) {
    outcome = ToRole{routing.target, keys.deliver_key(nonce)};
    return;
  }
  if (routing.section == Section::kHead) {
    keys.xor_body_stream(nonce, cell.body());
  } else {
    keys.encipher_body(nonce, cell.body());
  }
  if (routing.command == Command::kJoin) {
    join(cell, random_);
  } else {
    SpanWriter{cell.header()}
        .bytes(keys.next_nonce(nonce))
        .bytes(ByteView{slot.scratch->revealed}.subspan(kRoutingSize, kSlots * kSlotSize));
  }
  if (routing.command == Command::kHandOver) {
    outcome = ToClient{Handle{routing.target}};
  } else {
    outcome = ToRelay{RelayId{routing.target}, routing.command == Command::kJoin};
  }
}

inline void Peeler::refuse_replay(const Slot& slot, Outcome& outcome) {
  const ReplayFilter::Verdict verdict = commons_.filter().check_and_add(slot.place);
  if (verdict == ReplayFilter::Verdict::kSeen) outcome = Drop::kReplayed;
  if (verdict == ReplayFilter::Verdict::kFull) outcome = Drop::kFilterFull;
}

}  // namespace spindrift
