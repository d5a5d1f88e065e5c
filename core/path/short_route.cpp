#include "core/path/short_route.hpp"

namespace spindrift {

ShortRoute::ShortRoute(Uplink& uplink, std::shared_ptr<Attachment> link,
                       std::function<void(Instant, WallTime)> on_time, const VerifyKey& authority,
                       PublicPeer directory)
    : uplink_{uplink},
      link_{std::move(link)},
      on_time_{std::move(on_time)},
      direct_{link_->guard().signing == authority},
      directory_{std::move(directory)},
      keys_{uplink.context(), 1},
      mailbox_{uplink.book(), [this](Instant at, Arrival& arrival) { return pass_on(at, arrival); }} {}

// An attachment hears a descriptor only when it is made, and a relay's lasts through many onion keys.
Descriptor::Ptr ShortRoute::directory() const {
  Descriptor::Ptr known = directory_();
  Descriptor::Ptr told = direct_ ? link_->descriptor() : nullptr;
  return told && (!known || known->published < told->published) ? told : known;
}

std::optional<KeyedHops> ShortRoute::hops(Instant now, Section section, Lifetime lifetime) {
  const Descriptor::Ptr first = direct_ ? directory() : link_->descriptor();
  Path path;
  if (section == Section::kTail || !direct_) path.add(*first);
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
  const Descriptor::Ptr node = directory();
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
