#pragma once

#include "core/path/key_ring.hpp"
#include "core/path/route.hpp"
#include "core/path/uplink.hpp"
#include "core/records/network.hpp"

namespace spindrift {

// Reaches an authority's directory over an attachment to the authority itself, which therefore sees this
// node's address. It serves relays, and a client that does not yet know any relay.
class DirectRoute final : public Route {
 public:
  // Slots need the time, so `on_time` is told the authority's as soon as the attachment gives it.
  DirectRoute(Instant now, Uplink& uplink, const Authority& authority,
              std::function<void(Instant, WallTime)> on_time);

  [[nodiscard]] Kind kind() const override { return Kind::kToPublic; }
  [[nodiscard]] bool ready() const override { return link_->up() && handle_.has_value(); }
  BranchIndex send(Instant now, const Tail& tail, const Payload& payload) override;
  std::optional<Tail> issue_tail(Instant now, Lifetime lifetime) override;
  std::optional<Tail> deliver_tail(Instant now) override;
  [[nodiscard]] std::uint64_t breakages() const override { return breakages_; }
  Instant poll(Instant now) override;

 private:
  Uplink& uplink_;
  std::shared_ptr<Attachment> link_;
  std::function<void(Instant, WallTime)> on_time_;
  KeyRing keys_;
  Mailbox mailbox_;
  std::optional<Handle> handle_;
  std::uint64_t breakages_ = 0;
};

}  // namespace spindrift
