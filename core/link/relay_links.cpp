#include "core/link/relay_links.hpp"

#include <algorithm>
#include <bit>

namespace spindrift {
namespace {

std::size_t index_of(bool own_bit, bool their_bit) { return (own_bit ? 2 : 0) + (their_bit ? 1 : 0); }

void in_batches(std::span<RelayLinks::Crossing> crossings, const auto& work) {
  for (std::size_t at = 0; at < crossings.size(); at += kBatchCells) {
    work(crossings.subspan(at, std::min(kBatchCells, crossings.size() - at)));
  }
}

}  // namespace

void RelayLinks::retain(const RelayTable& relays) {
  shortcuts_.assign(std::max(kLeastShortcuts, std::bit_ceil(4 * relays.all().size())), {});
  std::erase_if(neighbours_, [&](const auto& entry) {
    const Relay* relay = relays.find(entry.first);
    return relay == nullptr || relay->descriptor->onion.keys != entry.second.keys;
  });
}

void RelayLinks::forget_own_key(bool bit) {
  std::ranges::fill(shortcuts_, Shortcut{});
  for (auto& [id, neighbour] : neighbours_) {
    for (const bool theirs : {false, true}) neighbour.pairings[index_of(bit, theirs)] = {};
  }
}

bool RelayLinks::apply(const Relay& to, WallTime now, CellView cell) {
  const LinkMasks* link = current_masks(to, now);
  if (link != nullptr) link->send.apply(LinkType::kCell, cell);
  return link != nullptr;
}

bool RelayLinks::remove(const Relay& from, WallTime now, CellView cell) {
  const bool ours = own_.schedule().current(now).bit;
  const bool theirs = from.descriptor->onion.current(now).bit;
  for (const bool own_bit : {ours, !ours}) {
    for (const bool their_bit : {theirs, !theirs}) {
      const LinkMasks* link = masks(from, own_bit, their_bit);
      if (link == nullptr) continue;
      if (const auto type = link->receive.remove(cell)) return type == LinkType::kCell;
    }
  }
  return false;
}

void RelayLinks::apply(WallTime now, std::span<Crossing> crossings) {
  in_batches(crossings, [&](std::span<Crossing> some) {
    for (Crossing& crossing : some) {
      const LinkMasks* link = current_masks(*crossing.relay, now);
      crossing.ok = link != nullptr;
      if (crossing.ok) batch_.add(link->send, crossing.cell);
    }
    batch_.apply(LinkType::kCell);
  });
}

// Nearly every cell is under the current keys. The few that are not are tried again alone.
void RelayLinks::remove(WallTime now, std::span<Crossing> crossings) {
  in_batches(crossings, [&](std::span<Crossing> some) {
    for (Crossing& crossing : some) {
      const LinkMasks* link = current_masks(*crossing.relay, now);
      crossing.ok = link != nullptr;
      if (crossing.ok) batch_.add(link->receive, crossing.cell);
    }
    const std::bitset<kBatchCells> removed = batch_.remove(LinkType::kCell);
    std::size_t job = 0;
    for (Crossing& crossing : some) {
      crossing.ok = (crossing.ok && removed[job++]) || remove(*crossing.relay, now, crossing.cell);
    }
  });
}

const LinkMasks* RelayLinks::current_masks(const Relay& relay, WallTime now) {
  return masks(relay, own_.schedule().current(now).bit, relay.descriptor->onion.current(now).bit);
}

inline const LinkMasks* RelayLinks::masks(const Relay& relay, bool own_bit, bool their_bit) {
  const auto id = static_cast<std::uint64_t>(relay.id());
  const std::uint64_t wanted = id << 2U | index_of(own_bit, their_bit);
  Shortcut& shortcut = shortcuts_[id & (shortcuts_.size() - 1)];
  if (shortcut.id_and_pairing != wanted) [[unlikely]]
    shortcut = {wanted, look_up(relay, own_bit, their_bit)};
  return shortcut.masks;
}

const LinkMasks* RelayLinks::look_up(const Relay& relay, bool own_bit, bool their_bit) {
  auto found = neighbours_.find(relay.id());
  if (found == neighbours_.end())
    found = neighbours_.emplace(relay.id(), Neighbour{relay.descriptor->onion.keys}).first;
  Pairing& pairing = found->second.pairings[index_of(own_bit, their_bit)];
  if (!pairing.derived) pairing = {true, derive_masks(relay, own_bit, their_bit)};
  return pairing.masks.get();
}

std::unique_ptr<LinkMasks> RelayLinks::derive_masks(const Relay& relay, bool own_bit, bool their_bit) const {
  const DhPublic ours = own_.schedule().key(own_bit).public_key;
  const DhPublic theirs = relay.descriptor->onion.key(their_bit).public_key;
  const auto shared = agree(own_.secret(own_bit), theirs);
  if (!shared) return nullptr;
  constexpr std::string_view kLabel = "spindrift v1 relay link";
  return std::make_unique<LinkMasks>(
      LinkMasks{{kLabel, {shared->expose(), ours, theirs}}, {kLabel, {shared->expose(), theirs, ours}}});
}

}  // namespace spindrift
