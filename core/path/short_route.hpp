#pragma once

#include "core/path/key_ring.hpp"
#include "core/path/route.hpp"
#include "core/path/uplink.hpp"

namespace spindrift {

// Reaches a directory over one attachment, for a node that cannot build a tree. The directory sees the guard
// at its far end or, if the attachment is to the authority itself, this node's own address.
class ShortRoute final : public Route {
 public:
  // Slots need the time, so `on_time` is told the attachment's as soon as it has one. `directory` yields the
  // authority's descriptor, as far as the node knows it.
  ShortRoute(Uplink& uplink, std::shared_ptr<Attachment> link, std::function<void(Instant, WallTime)> on_time,
             const VerifyKey& authority, PublicPeer directory);

  [[nodiscard]] Kind kind() const override { return Kind::kToPublic; }
  [[nodiscard]] bool ready() const override {
    return link_->up() && handle_.has_value() && uplink_.context().clock.known();
  }
  BranchIndex send(Instant now, const Tail& tail, const Payload& payload) override;
  std::optional<Tail> issue_tail(Instant now, Lifetime lifetime) override;
  std::optional<Tail> deliver_tail(Instant now) override;
  [[nodiscard]] std::uint64_t breakages() const override { return breakages_; }
  Instant poll(Instant now) override;

 private:
  [[nodiscard]] Descriptor::Ptr directory() const;
  std::optional<KeyedHops> hops(Instant now, Section section, Lifetime lifetime);

  Uplink& uplink_;
  std::shared_ptr<Attachment> link_;
  std::function<void(Instant, WallTime)> on_time_;
  bool direct_;
  PublicPeer directory_;
  KeyRing keys_;
  Mailbox mailbox_;
  std::optional<Handle> handle_;
  std::uint64_t breakages_ = 0;
};

}  // namespace spindrift
