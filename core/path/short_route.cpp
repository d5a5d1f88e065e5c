#include "core/path/short_route.hpp"

namespace spindrift {

ShortRoute::ShortRoute(Uplink& uplink, std::shared_ptr<Attachment> link,
                       std::function<void(Instant, WallTime)> on_time, PublicPeer directory)
    : uplink_{uplink},
      link_{std::move(link)},
      on_time_{std::move(on_time)},
      directory_{std::move(directory)},
      keys_{uplink.context(), 1},
      mailbox_{uplink.book(), [this](Instant at, Arrival& arrival) { return pass_on(at, arrival); }} {}

std::optional<KeyedHops> ShortRoute::hops(Instant now, Section section, Lifetime lifetime) {
  Path path;
  if (section == Section::kTail || directory_) path.add(*link_->descriptor());
  return keys_.hops(now, section, path, lifetime);
}

BranchIndex ShortRoute::send(Instant now, const Tail& tail, const Payload& payload) {
  if (const auto head = hops(now, Section::kHead, Lifetime::kBrief))
    uplink_.send(now, *link_, head->hops(), tail, payload);
  return 0;
}

std::optional<Tail> ShortRoute::issue_tail(Instant now, Lifetime lifetime) {
  const auto tail = hops(now, Section::kTail, lifetime);
  if (!tail) return std::nullopt;
  return mailbox_.issue(now, tail->hops(), link_->handle(), 0);
}

std::optional<Tail> ShortRoute::deliver_tail(Instant now) {
  const Descriptor::Ptr node = directory_ ? directory_() : link_->descriptor();
  return node ? keys_.deliver_tail(now, *node, Role::kDirectory) : std::nullopt;
}

Instant ShortRoute::poll(Instant now) {
  if (!link_->up() || handle_ == link_->handle()) return kNever;
  if (handle_) ++breakages_;
  handle_ = link_->handle();
  on_time_(now, link_->guard_time(now));
  return kNever;
}

}  // namespace spindrift
