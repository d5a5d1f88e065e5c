#include "relay/store/etcd_leases.hpp"

#include <algorithm>

namespace spindrift::etcd {
namespace {

// etcd removes all of a lease's keys in one step, so a lease should not gather too many.
Duration slack_for(Duration life) { return std::clamp<Duration>(life / 8, 1s, 10min); }

}  // namespace

void Leases::find(Duration life, Instant deadline, Done done) {
  const Instant now = monotonic_now();
  const auto granted_life = std::chrono::ceil<std::chrono::seconds>(life + slack_for(life));
  for (auto at = by_end_.lower_bound(now + life); at != by_end_.end() && at->first <= now + granted_life;
       ++at) {
    Lease& lease = *at->second;
    if (lease.id.value_or(0) != 0) return done(*lease.id);
    if (!lease.id && lease.granted_by <= deadline) return lease.waiting.push_back(std::move(done));
  }

  std::erase_if(by_end_,
                [&](const auto& entry) { return entry.first < now || entry.second->id == LeaseId{0}; });
  if (by_end_.size() >= kMostRemembered) forget_all();
  const auto lease = std::make_shared<Lease>(Lease{deadline, {std::move(done)}});
  by_end_.emplace(now + granted_life, lease);
  client_.call(grant_lease(granted_life), deadline, [lease](const std::optional<Reply>& reply) {
    lease->id = reply ? reply->lease : 0;
    for (const Done& waiter : std::exchange(lease->waiting, {})) waiter(*lease->id);
  });
}

}  // namespace spindrift::etcd
