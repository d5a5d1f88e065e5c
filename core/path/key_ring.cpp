#include "core/path/key_ring.hpp"

#include <algorithm>

namespace spindrift {

void KeyedHops::add(RelayId relay, std::shared_ptr<const SlotKey> key, Step expiry) {
  hops_[count_] = {relay, key.get(), expiry};
  keys_[count_++] = std::move(key);
}

void KeyedHops::reverse() { std::ranges::reverse(std::span{hops_}.first(count_)); }

std::optional<KeyedHops> KeyRing::hops(Instant now, Section section, const Path& outward, Lifetime lifetime) {
  const auto path = outward.view();
  KeyedHops result;
  for (std::size_t position = 0; position < path.size(); ++position) {
    auto key = key_for(now, section, position, *path[position]);
    if (!key) return std::nullopt;
    result.add(path[position]->id, std::move(key),
               draw_expiry(context_.clock.at(now), lifetime, context_.random));
  }
  if (section == Section::kTail) result.reverse();
  return result;
}

std::optional<Tail> KeyRing::deliver_tail(Instant now, const Descriptor& node, Role role) {
  const auto key = key_for(now, Section::kTail, kSlots, node);
  if (!key) return std::nullopt;
  const Step expiry = draw_expiry(context_.clock.at(now), Lifetime::kBrief, context_.random);
  return build_deliver_tail({node.id, key.get(), expiry}, role, context_.random);
}

void KeyRing::forget_expired(Instant now) {
  std::erase_if(entries_, [&](const auto& entry) { return now >= entry.second.expires; });
}

std::shared_ptr<const SlotKey> KeyRing::key_for(Instant now, Section section, std::size_t position,
                                                const Descriptor& relay) {
  const OnionKey onion = relay.onion.current(context_.clock.at(now));
  const std::uint64_t place =
      static_cast<std::uint64_t>(relay.id) << 16U | static_cast<std::uint64_t>(section) << 8U | position;
  const auto held = entries_.find(place);
  if (held != entries_.end() && now < held->second.expires && held->second.onion == onion &&
      context_.random.chance(reuse_)) {
    return held->second.key;
  }
  const std::optional<SlotKey> fresh = SlotKey::generate(onion, context_.random);
  if (!fresh) return nullptr;
  auto key = std::make_shared<const SlotKey>(*fresh);
  if (reuse_ > 0 && (held != entries_.end() || entries_.size() < kMostKeys)) {
    entries_.insert_or_assign(place, Entry{key, onion, now + context_.random.between(45s, 75s)});
  }
  return key;
}

}  // namespace spindrift
