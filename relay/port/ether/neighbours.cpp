#include "relay/port/ether/neighbours.hpp"

namespace spindrift::ether {

Neighbours::Finding Neighbours::find(Instant now, const IpAddress& address, bool is_gateway) {
  const std::scoped_lock lock{mutex_};
  if (now >= next_sweep_) sweep(now);
  if (!is_gateway && !entries_.contains(address) &&
      (entries_.size() >= kMostEntries || !newcomers_.take(now)))
    return {.refused = true};
  Entry& entry = entries_[address];
  entry.used = now;
  if (now < entry.next_ask) return {entry.mac};
  entry.next_ask = now + kAskInterval;
  if (entry.asks == kMostAsks) {
    entry.mac.reset();
  } else {
    ++entry.asks;
  }
  return {entry.mac, true};
}

void Neighbours::learn(Instant now, const IpAddress& address, const Mac& mac, bool overrides) {
  const std::scoped_lock lock{mutex_};
  const auto found = entries_.find(address);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (overrides || entry.mac.value_or(mac) == mac) entry = {mac, entry.used, now + kTrustedFor};
}

std::size_t Neighbours::size() const {
  const std::scoped_lock lock{mutex_};
  return entries_.size();
}

void Neighbours::sweep(Instant now) {
  next_sweep_ = now + kAskInterval;
  std::erase_if(entries_, [&](const auto& each) {
    return now - each.second.used > (each.second.mac ? kKeptUnusedFor : kMostAsks * kAskInterval);
  });
}

}  // namespace spindrift::ether
