#include "core/link/relay_links.hpp"

namespace spindrift {
namespace {
std::size_t index_of(bool own_bit, bool their_bit) { return (own_bit ? 2 : 0) + (their_bit ? 1 : 0); }
}  // namespace

void RelayLinks::retain(const RelayTable& relays) {
  std::erase_if(neighbours_, [&](const auto& entry) {
    const Relay* relay = relays.find(entry.first);
    return relay == nullptr || relay->descriptor->onion.keys != entry.second.keys;
  });
}

void RelayLinks::forget_own_key(bool bit) {
  for (auto& [id, neighbour] : neighbours_) {
    for (const bool theirs : {false, true}) neighbour.pairings[index_of(bit, theirs)] = {};
  }
}

bool RelayLinks::apply(const Relay& to, WallTime now, CellView cell) {
  const LinkMasks* link = masks(to, own_.schedule().current(now).bit, to.descriptor->onion.current(now).bit);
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
  for (Crossing& crossing : crossings) crossing.ok = apply(*crossing.relay, now, crossing.cell);
}

void RelayLinks::remove(WallTime now, std::span<Crossing> crossings) {
  for (Crossing& crossing : crossings) crossing.ok = remove(*crossing.relay, now, crossing.cell);
}

const LinkMasks* RelayLinks::masks(const Relay& relay, bool own_bit, bool their_bit) {
  const auto [found, fresh] = neighbours_.try_emplace(relay.id());
  if (fresh) found->second.keys = relay.descriptor->onion.keys;
  Pairing& pairing = found->second.pairings[index_of(own_bit, their_bit)];
  if (pairing.derived) return pairing.masks.get();
  pairing.derived = true;
  const DhPublic ours = own_.schedule().key(own_bit).public_key;
  const DhPublic theirs = relay.descriptor->onion.key(their_bit).public_key;
  if (const auto shared = agree(own_.secret(own_bit), theirs)) {
    constexpr std::string_view kLabel = "spindrift v1 relay link";
    pairing.masks = std::make_unique<LinkMasks>(
        LinkMasks{{kLabel, {shared->expose(), ours, theirs}}, {kLabel, {shared->expose(), theirs, ours}}});
  }
  return pairing.masks.get();
}

}  // namespace spindrift
