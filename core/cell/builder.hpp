#pragma once

#include "core/cell/routing.hpp"
#include "core/cell/tail.hpp"

namespace spindrift {

// One relay of a section, which has one to kSlots of them in the order that the cell meets them.
struct Hop {
  RelayId relay{};
  const SlotKey* key = nullptr;
  Step expiry = 0;
};

// What the builder of a tail keeps, to take the relays' layers off the body when it arrives.
class TailLayers {
 public:
  TailLayers() = default;
  explicit TailLayers(std::span<const Hop> hops);

  void undo(Block arrived_nonce, BodyView body) const;

 private:
  static constexpr std::size_t kLayerSize = 32;
  Secret<struct TailLayersTag, kSlots * kLayerSize> keys_;
  std::uint8_t count_ = 0;
};

// A node that is itself a relay has no attachment: its tails' last relay forwards to it as to any other.
inline constexpr std::uint64_t kRelayHandleBit = std::uint64_t{1} << 48U;
inline Handle handle_of(RelayId self) { return Handle{static_cast<std::uint64_t>(self) | kRelayHandleBit}; }

// A tail whose last relay hands the cell over to `handle`, with `arriving_nonce` as its nonce.
Tail build_tail(std::span<const Hop> hops, Handle handle, const Block& arriving_nonce,
                const PayloadKey& payload_key, Random& random);

// The one-slot tail by which anyone reaches a public role.
Tail build_deliver_tail(const Hop& hop, Role role, Random& random);

// Writes a cell's header and body. It goes to the head's first relay or, if the head is empty, the tail's.
void build_cell(std::span<const Hop> head, const Tail& tail, const Payload& payload, Random& random,
                CellView cell);

// Removes the sender's encipherment from a payload that has left its tail.
Payload open_payload(const PayloadKey& key, CellView cell);

}  // namespace spindrift
