#include "relay/relay_node.hpp"

#include <cmath>

namespace spindrift {

RelayNode::RelayNode(Random& random, const IdentitySeed& seed, NetworkHistory network, RelayOptions options,
                     Sockets sockets, std::optional<DirectoryRole> role)
    : context_{random},
      identity_{seed},
      id_{relay_id_of(identity_.signing.public_key())},
      options_{std::move(options)},
      socket_{sockets.relaying},
      role_{std::move(role)},
      uplink_{context_, sockets.own},
      view_{context_, std::move(network), role_ ? NetworkView::Kind::kAuthority : NetworkView::Kind::kRelay},
      registration_{uplink_, view_, identity_} {}

void RelayNode::receive(Instant now, std::span<const Received> datagrams) {
  if (!forwarder_) return context_.drops.count(Drop::kNotReady, datagrams.size());
  forwarder_->receive(now, datagrams);
}

void RelayNode::receive_own(Instant now, const Endpoint& from, ByteView datagram) {
  uplink_.receive(now, from, datagram);
  control_due_ = now;
}

void RelayNode::start(Instant now) {
  forwarder_ = std::make_unique<Forwarder>(now, context_, identity_, network(), options_.forwarder, socket_);
  forwarder_->set_open(duty_ != Duty::kWithdrawn);
  if (catcher_) forwarder_->catch_own_cells(catcher_);
  if (exit_host_ != nullptr)
    exit_ = std::make_unique<ExitSessions>(context_, identity_.noise, *forwarder_, *exit_host_);
  if (role_) {
    const Directory::Node node{identity_, uplink_, view_, registration_, *forwarder_};
    directory_ = std::make_unique<Directory>(now, node, role_->store, role_->authority);
  }
  control_due_ = now;
}

Instant RelayNode::poll(Instant now) {
  if (!forwarder_ && context_.clock.known() && !options_.forwarder.addresses.empty()) start(now);
  if (!forwarder_) {
    const bool had_time = context_.clock.known();
    control_due_ = poll_control(now);
    return had_time != context_.clock.known() ? now : control_due_;
  }
  // Forwarding is the hot path, and seldom gives the rest anything to do.
  if (exit_) exit_->poll(now);
  Instant next = forwarder_->poll(now);
  if (now >= control_due_ || directory_) {
    control_due_ = poll_control(now);
    next = forwarder_->poll(now);
  }
  if (exit_) next = std::min(next, exit_->deadline());
  return std::min({next, control_due_, directory_ ? directory_->sessions_due() : kNever});
}

Contact::Declaration RelayNode::declaration() const {
  return {forwarder_ && duty_ != Duty::kWithdrawn ? forwarder_->descriptor() : nullptr,
          static_cast<std::uint32_t>(std::ceil(options_.forwarder.bits_per_second / 1000)),
          family_id_of(options_.family), duty_ == Duty::kLeaving};
}

Instant RelayNode::poll_control(Instant now) {
  uplink_.poll(now);
  Instant next = kNever;
  if (directory_) {
    // The directory both waits for the other authorities' replies and asks them.
    registration_.poll(now, declaration());
    next = directory_->poll(now, declaration());
  }
  next = std::min({next, registration_.poll(now, declaration()), view_.poll(now)});
  if (forwarder_ && view_.relays().get() != &forwarder_->relays()) {
    forwarder_->set_relays(view_.relays());
    if (directory_) next = now;
  }
  return std::min(next, uplink_.poll(now));
}

void RelayNode::reconfigure(Instant now, RelayOptions options) {
  options_ = std::move(options);
  if (forwarder_ && !options_.forwarder.addresses.empty()) forwarder_->reconfigure(now, options_.forwarder);
  control_due_ = kLongAgo;
}

void RelayNode::set_duty(Duty duty) {
  if (std::exchange(duty_, duty) == duty) return;
  control_due_ = kLongAgo;
  if (forwarder_) forwarder_->set_open(duty != Duty::kWithdrawn);
}

Status RelayNode::apply_update(ByteView document) {
  control_due_ = kLongAgo;
  return view_.apply_update(document);
}

const ListedRelay* RelayNode::listing() const {
  const Relay* self = forwarder_ ? forwarder_->relays().find(id_) : nullptr;
  const bool current = self != nullptr && self->descriptor->onion.continues(forwarder_->descriptor()->onion);
  return current ? &self->listing : nullptr;
}

std::string_view RelayNode::problem() const {
  if (directory_ && !directory_->problem().empty()) return directory_->problem();
  return registration_.problem();
}

Instant RelayNode::last_heard() const {
  Instant heard = forwarder_ ? forwarder_->last_heard() : kLongAgo;
  for (const auto& link : uplink_.links()) heard = std::max(heard, link->last_heard());
  return heard;
}

void RelayNode::send_own(Instant now, RelayId next, CellView cell) {
  if (forwarder_) forwarder_->send_own(now, next, cell);
}

void RelayNode::on_cell(Catcher catcher) {
  catcher_ = std::move(catcher);
  if (forwarder_) forwarder_->catch_own_cells(catcher_);
}

}  // namespace spindrift
