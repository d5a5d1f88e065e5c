#include "core/path/direct_route.hpp"

namespace spindrift {

DirectRoute::DirectRoute(Instant now, Uplink& uplink, const Authority& authority,
                         std::function<void(Instant, WallTime)> on_time)
    : uplink_{uplink},
      link_{uplink.attach(now, authority.identity, authority.addresses)},
      on_time_{std::move(on_time)},
      keys_{uplink.context(), 1},
      mailbox_{uplink.book(), [this](Instant at, Arrival& arrival) { return pass_on(at, arrival); }} {}

BranchIndex DirectRoute::send(Instant now, const Tail& tail, const Payload& payload) {
  uplink_.send(now, *link_, {}, tail, payload);
  return 0;
}

std::optional<Tail> DirectRoute::issue_tail(Instant now, Lifetime lifetime) {
  Path path;
  path.add(*link_->descriptor());
  const auto hops = keys_.hops(now, Section::kTail, path, lifetime);
  if (!hops) return std::nullopt;
  return mailbox_.issue(now, hops->hops(), link_->handle(), 0);
}

std::optional<Tail> DirectRoute::deliver_tail(Instant now) {
  return keys_.deliver_tail(now, *link_->descriptor(), Role::kDirectory);
}

Instant DirectRoute::poll(Instant now) {
  if (!link_->up() || handle_ == link_->handle()) return kNever;
  if (handle_) ++breakages_;
  handle_ = link_->handle();
  on_time_(now, link_->guard_time(now));
  return kNever;
}

}  // namespace spindrift
