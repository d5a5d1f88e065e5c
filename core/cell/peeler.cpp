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

Peeler::Peeler(WallTime now, const Limits& limits, Random& random)
    : random_{random},
      now_{step_at(now)},
      onion_keys_{now, random},
      cache_{limits.cached_keys, random},
      filter_{limits.filter_bytes, random} {}

bool Peeler::advance(WallTime now) {
  if (step_at(now) > now_) {
    now_ = step_at(now);
    filter_.forget_expired(now_);
  }
  if (now < onion_keys_.rotates_at()) return false;
  cache_.purge(onion_keys_.rotate(now, random_));
  return true;
}

Peeler::Outcome Peeler::peel_cached(CellView cell) {
  const HopKeys* keys = cache_.find(cell.slot_key());
  if (keys == nullptr) return Miss{};
  Slot slot;
  if (!authenticate(*keys, cell, slot)) return Drop::kBadMac;
  return obey(*keys, slot, cell);
}

Peeler::Outcome Peeler::peel_uncached(CellView cell) {
  const DhPublic slot_key = to_array(cell.slot_key());
  const bool bit = onion_bit_of(slot_key);
  // X25519 ignores the top bit; the derivation below does not.
  const auto shared = agree(onion_keys_.secret(bit), slot_key);
  if (!shared) return Drop::kBadKey;
  const HopKeys keys{HopSecrets{*shared, slot_key, onion_keys_.schedule().key(bit).public_key}};
  Slot slot;
  if (!authenticate(keys, cell, slot)) return Drop::kBadMac;
  cache_.admit(slot_key, keys);
  return obey(keys, slot, cell);
}

bool Peeler::authenticate(const HopKeys& keys, CellView cell, Slot& slot) const {
  copy_bytes(cell.header().subspan<kHiddenOffset>(), slot.revealed);
  std::fill(slot.revealed.begin() + kHiddenSize, slot.revealed.end(), 0);
  keys.xor_header_stream(to_array(cell.nonce()), slot.revealed);
  Reader in{slot.revealed};
  slot.routing = Routing::read(in, now_);
  slot.place = filter_.locate(to_array(cell.mac()), slot.routing.expiry);
  const ByteView covered = slot.routing.section == Section::kHead ? ByteView{cell.body()} : ByteView{};
  return equal_secret(keys.mac(cell.header(), slot.routing.section, slot.routing.expiry, covered),
                      cell.mac());
}

Peeler::Outcome Peeler::obey(const HopKeys& keys, const Slot& slot, CellView cell) {
  const Routing& routing = slot.routing;
  if (routing.expiry <= now_ || routing.expiry > now_ + kMostStepsAhead) return Drop::kExpired;
  if (!routing.valid()) return Drop::kBadCommand;
  // The cipher runs while the filter's memory is on its way. A replay's result is thrown away.
  Outcome outcome = transform(keys, slot, cell);
  const ReplayFilter::Verdict verdict = filter_.check_and_add(slot.place);
  if (verdict == ReplayFilter::Verdict::kSeen) return Drop::kReplayed;
  if (verdict == ReplayFilter::Verdict::kFull) return Drop::kFilterFull;
  return outcome;
}

Peeler::Outcome Peeler::transform(const HopKeys& keys, const Slot& slot, CellView cell) {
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
      .bytes(ByteView{slot.revealed}.subspan(kRoutingSize));
  if (routing.command == Command::kHandOver) return ToClient{Handle{routing.target}};
  return ToRelay{RelayId{routing.target}, false};
}

}  // namespace spindrift
