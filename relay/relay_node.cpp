#include "relay/relay_node.hpp"

namespace spindrift {

RelayNode::RelayNode(Random& random, const IdentitySeed& seed, Network network, ForwarderOptions options,
                     Sockets sockets, Store* store)
    : context_{random},
      identity_{seed},
      network_{std::move(network)},
      options_{std::move(options)},
      socket_{sockets.relaying},
      store_{store},
      uplink_{context_, sockets.own} {
  if (store == nullptr) {
    registration_ = std::make_unique<Registration>(uplink_, identity_, network_, options_.bits_per_second);
  }
}

void RelayNode::receive(Instant now, const Endpoint& from, MutableBytes run, std::size_t datagram_size) {
  if (!forwarder_) return context_.drops.count(Drop::kNotReady);
  forwarder_->receive(now, from, run, datagram_size);
}

void RelayNode::receive_own(Instant now, const Endpoint& from, ByteView datagram) {
  uplink_.receive(now, from, datagram);
  control_due_ = now;
}

Instant RelayNode::poll(Instant now) {
  if (!forwarder_ && context_.clock.known()) {
    forwarder_ = std::make_unique<Forwarder>(now, context_, identity_, network_, options_, socket_);
    if (store_ != nullptr)
      directory_ = std::make_unique<Directory>(now, uplink_, identity_, network_, *store_, *forwarder_);
    control_due_ = now;
  }
  if (!forwarder_) {
    control_due_ = poll_control(now);
    return context_.clock.known() ? now : control_due_;
  }
  // Forwarding is the hot path, and seldom gives the rest anything to do.
  Instant next = forwarder_->poll(now);
  if (now >= control_due_ || directory_) {
    control_due_ = poll_control(now);
    next = forwarder_->poll(now);
  }
  return std::min({next, control_due_, directory_ ? directory_->sessions_due() : kNever});
}

Instant RelayNode::poll_control(Instant now) {
  uplink_.poll(now);
  const Instant next = directory_ ? directory_->poll(now)
                       : registration_
                           ? registration_->poll(now, forwarder_ ? forwarder_->descriptor() : nullptr)
                           : kNever;
  if (forwarder_) {
    const RelayTable::Ptr& relays = directory_ ? directory_->relays() : registration_->relays();
    if (relays.get() != &forwarder_->relays()) forwarder_->set_relays(relays);
  }
  return std::min(next, uplink_.poll(now));
}

bool RelayNode::listed() const {
  const Relay* self = forwarder_ ? forwarder_->relays().find(identity_.signing.public_key()) : nullptr;
  return self != nullptr && self->descriptor->onion.continues(forwarder_->descriptor()->onion);
}

}  // namespace spindrift
