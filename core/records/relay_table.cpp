#include "core/records/relay_table.hpp"

#include <algorithm>

namespace spindrift {

Kinship kinship(const Relay& a, const Relay& b) {
  if (a.id() == b.id()) return Kinship::kSame;
  if (a.listing.family != 0 && a.listing.family == b.listing.family) return Kinship::kRelated;
  for (const Endpoint& ours : a.descriptor->addresses) {
    const IpPrefix subnet{ours.address, ours.address.is_v4() ? 16U : 32U};
    for (const Endpoint& theirs : b.descriptor->addresses) {
      if (subnet.contains(theirs.address)) return Kinship::kRelated;
    }
  }
  return Kinship::kNone;
}

bool continues(std::span<const Relay> path, std::span<const Relay> before) {
  return std::ranges::equal(path, before, [](const Relay& relay, const Relay& earlier) {
    return relay.descriptor->onion.continues(earlier.descriptor->onion);
  });
}

RelayTable::RelayTable(const RelayList& list, const Descriptors& descriptors) : expires_{list.expires} {
  // A relay looks up an address and an id for every cell, and each collision is a mispredicted branch.
  by_id_.max_load_factor(0.125);
  by_address_.max_load_factor(0.125);
  for (const ListedRelay& listing : list.relays) {
    const auto found = descriptors.find(listing.identity);
    // The list says where a relay was tested, so a descriptor cannot aim cells at anyone else.
    if (found == descriptors.end() || found->second->addresses.front() != listing.address) continue;
    if (!by_id_.emplace(found->second->id, relays_.size()).second) continue;
    by_address_.emplace(found->second->addresses.front(), relays_.size());
    relays_.push_back({listing, found->second});
    if (found->second->exit && listing.weight > 0) exits_.push_back(relays_.size() - 1);
  }
  const auto carriers =
      std::ranges::count_if(relays_, [](const Relay& each) { return each.listing.weight > 0; });
  exits_are_scarce_ = 3 * exits_.size() < static_cast<std::size_t>(carriers);
  std::uint64_t total = 0;
  for (const Relay& relay : relays_) {
    running_weights_.push_back(total += drawn_weight(relay));
    if (path_weight(relay) > 0) ++usable_;
  }
}

// While exits are few, all their capacity is kept for what only they can do.
std::uint32_t RelayTable::path_weight(const Relay& relay) const {
  return exits_are_scarce_ && relay.descriptor->exit ? 0 : relay.listing.weight;
}

std::uint32_t RelayTable::drawn_weight(const Relay& relay) const {
  return relay.listing.has(ListedRelay::kLeaving) ? 0 : path_weight(relay);
}

std::vector<const Relay*> RelayTable::exits() const {
  std::vector<const Relay*> exits;
  for (const std::size_t index : exits_) {
    if (!relays_[index].listing.has(ListedRelay::kLeaving)) exits.push_back(&relays_[index]);
  }
  return exits;
}

const Relay* RelayTable::find(RelayId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &relays_[found->second];
}

const Relay* RelayTable::find(const VerifyKey& identity) const {
  // An id is short enough to be imitated, so the whole key must match.
  const Relay* relay = find(relay_id_of(identity));
  return relay != nullptr && relay->listing.identity == identity ? relay : nullptr;
}

const Relay* RelayTable::find(const Endpoint& address) const {
  const auto found = by_address_.find(address);
  return found == by_address_.end() ? nullptr : &relays_[found->second];
}

const Relay* RelayTable::draw(Random& random, const std::function<bool(const Relay&)>& acceptable) const {
  if (relays_.empty() || running_weights_.back() == 0) return nullptr;
  constexpr int kQuickTries = 16;
  for (int i = 0; i < kQuickTries; ++i) {
    const auto at = std::ranges::upper_bound(running_weights_, random.below(running_weights_.back()));
    const Relay& relay = relays_[at - running_weights_.begin()];
    if (acceptable(relay)) return &relay;
  }
  const Relay* chosen = nullptr;
  std::uint64_t seen = 0;
  for (const Relay& relay : relays_) {
    if (drawn_weight(relay) == 0 || !acceptable(relay)) continue;
    seen += relay.listing.weight;
    if (random.below(seen) < relay.listing.weight) chosen = &relay;
  }
  return chosen;
}

}  // namespace spindrift
