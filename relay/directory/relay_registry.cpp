#include "relay/directory/relay_registry.hpp"

namespace spindrift {
namespace {
constexpr Duration kResignAfter = 20min;
constexpr Duration kClockTolerance = 1min;
}  // namespace

RelayRegistry::RelayRegistry(WallTime now, const SigningKey& key, const Network& network, Store& store)
    : key_{key}, network_{network}, store_{store} {
  for (const StoredRelay& stored : store.relays()) {
    const Descriptor::Ptr descriptor = Descriptor::parse(stored.descriptor);
    if (!descriptor) continue;
    // Each gets a fresh chance to register, since it could not while we were away.
    entries_[descriptor->identity.signing] = {descriptor, stored.weight, now, now};
    by_id_[descriptor->id] = descriptor->identity.signing;
    by_address_[descriptor->addresses.front()] = descriptor->identity.signing;
  }
}

Status RelayRegistry::check(WallTime now, const Descriptor& descriptor) const {
  if (descriptor.published > now + kClockTolerance || descriptor.onion.ends_at() <= now)
    return Status::kStale;
  const auto known = entries_.find(descriptor.identity.signing);
  if (known != entries_.end()) {
    const Descriptor& held = *known->second.descriptor;
    return held.encoded == descriptor.encoded || held.published < descriptor.published ? Status::kOk
                                                                                       : Status::kStale;
  }
  if (by_id_.contains(descriptor.id)) return Status::kTaken;
  return entries_.size() < kMostRelays ? Status::kOk : Status::kFull;
}

bool RelayRegistry::is_reachable(const Descriptor& descriptor) const {
  const auto holder = by_address_.find(descriptor.addresses.front());
  return holder != by_address_.end() && holder->second == descriptor.identity.signing;
}

void RelayRegistry::add(WallTime now, const Descriptor::Ptr& descriptor, std::uint32_t weight) {
  const VerifyKey& identity = descriptor->identity.signing;
  const auto known = entries_.find(identity);
  const bool same = known != entries_.end() && known->second.descriptor->encoded == descriptor->encoded;
  if (same && known->second.weight == weight) {
    known->second.last_seen = now;
    return;
  }
  store_.put_relay(identity, {descriptor->encoded, weight});
  const auto holder = by_address_.find(descriptor->addresses.front());
  if (holder != by_address_.end() && holder->second != identity) remove(holder->second);

  Entry& entry = entries_[identity];
  if (entry.descriptor) by_address_.erase(entry.descriptor->addresses.front());
  entry = {descriptor, weight, now, entry.listed ? next_change(now) : now, entry.listed};
  by_id_[descriptor->id] = identity;
  by_address_[descriptor->addresses.front()] = identity;
}

void RelayRegistry::remove(VerifyKey identity) {
  const auto entry = entries_.extract(identity);
  by_id_.erase(entry.mapped().descriptor->id);
  by_address_.erase(entry.mapped().descriptor->addresses.front());
  try {
    store_.remove_relay(identity);
  } catch (const StoreError&) {
    return;  // The row is harmless: after a restart it times out again.
  }
}

WallTime RelayRegistry::poll(WallTime now) {
  if (now >= next_period_) {
    sign_list(now);
    next_period_ = now - now.time_since_epoch() % network_.list_period + network_.list_period;
  }
  if (std::exchange(table_stale_, false)) {
    RelayTable::Descriptors descriptors;
    for (const auto& [identity, entry] : entries_)
      descriptors.emplace_hint(descriptors.end(), identity, entry.descriptor);
    table_ = std::make_shared<RelayTable>(list_, descriptors);
  }
  return next_period_;
}

void RelayRegistry::sign_list(WallTime now) {
  std::vector<VerifyKey> silent;
  std::vector<ListedRelay> relays;
  // One that left and came back within the period is not served yet, though the list reads the same.
  bool newcomer = false;
  for (const auto& [identity, entry] : entries_) {
    const bool alive = now - entry.last_seen <= kUnlistAfter || identity == key_.public_key();
    newcomer = newcomer || !entry.listed;
    if (!alive) silent.push_back(identity);
    if (alive)
      relays.push_back({identity, entry.weight, entry.weight > 0 ? ListedRelay::kGuard : std::uint8_t{0}});
  }
  for (const VerifyKey& identity : silent) remove(identity);
  if (!newcomer && relays == list_.relays && now - list_.published < kResignAfter) return;

  list_ = {now, now + kListLife, std::move(relays)};
  document_ = list_.to_document().sign(key_).encode();
  list_changed_ = next_change(now);
  for (auto& [identity, entry] : entries_) {
    if (!std::exchange(entry.listed, true)) entry.changed = list_changed_;
  }
}

// Replies are stamped just after the latest change, so each change must be later than the one before.
WallTime RelayRegistry::next_change(WallTime now) {
  table_stale_ = true;
  changed_ = std::max<WallTime>(std::chrono::floor<std::chrono::milliseconds>(now), changed_ + 1ms);
  return changed_;
}

Reply RelayRegistry::changes(WallTime now, WallTime since) const {
  Reply reply{.time = std::max(now, changed_ + 1ms)};
  if (list_changed_ >= since) reply.document = document_;
  if (!changed_since(since)) return reply;
  for (const auto& [identity, entry] : entries_) {
    if (entry.listed && entry.changed >= since) reply.items.push_back(entry.descriptor->encoded);
  }
  return reply;
}

}  // namespace spindrift
