#pragma once

#include <map>

#include "core/cell/builder.hpp"
#include "core/records/relay_table.hpp"
#include "core/session/context.hpp"

namespace spindrift {

// The relays of a section, outward from this node. It borrows their descriptors.
class Path {
 public:
  explicit Path(std::span<const Relay> relays = {}) {
    for (const Relay& relay : relays) add(*relay.descriptor);
  }
  void add(const Descriptor& relay) { descriptors_[count_++] = &relay; }
  [[nodiscard]] std::span<const Descriptor* const> view() const {
    return std::span{descriptors_}.first(count_);
  }

 private:
  std::array<const Descriptor*, kSlots> descriptors_{};
  std::size_t count_ = 0;
};

// The hops of one section, with their keys held alive.
class KeyedHops {
 public:
  void add(RelayId relay, std::shared_ptr<const SlotKey> key, Step expiry);
  [[nodiscard]] std::span<const Hop> hops() const { return std::span{hops_}.first(count_); }
  void reverse();

 private:
  std::array<Hop, kSlots> hops_{};
  std::array<std::shared_ptr<const SlotKey>, kSlots> keys_;
  std::size_t count_ = 0;
};

// One session's slot keys. A reused key lets its relay link the cells that carry it, so each belongs to one
// direction, position and relay, and lives about a minute.
class KeyRing {
 public:
  KeyRing(Context& context, double reuse) : context_{context}, reuse_{reuse} {}

  // The result is in the order that a cell of this section travels.
  // Empty if a relay has published an unusable key.
  std::optional<KeyedHops> hops(Instant now, Section section, const Path& path, Lifetime lifetime);
  std::optional<Tail> deliver_tail(Instant now, const Descriptor& node, Role role);
  void forget_expired(Instant now);

 private:
  static constexpr std::size_t kMostKeys = 256;

  struct Entry {
    std::shared_ptr<const SlotKey> key;
    OnionKey onion;
    Instant expires;
  };

  std::shared_ptr<const SlotKey> key_for(Instant now, Section section, std::size_t position,
                                         const Descriptor& relay);

  Context& context_;
  double reuse_;
  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace spindrift
