#pragma once

#include "relay/directory/directory.hpp"
#include "relay/registration.hpp"

namespace spindrift {

// All of a relay that does no I/O. It has two sockets: the public one that it forwards on, and a private one
// on which it is itself a client, of the directory or (as an authority) of the relays that it tests.
class RelayNode {
 public:
  struct Sockets {
    DatagramSink& relaying;
    DatagramSink& own;
  };

  // With a store, the node is an authority, and must be told the time before it is polled.
  RelayNode(Random& random, const IdentitySeed& seed, Network network, ForwarderOptions options,
            Sockets sockets, Store* store = nullptr);

  void set_authority_time(Instant now, WallTime time) { context_.clock.advance_to(now, time); }
  void receive(Instant now, const Endpoint& from, MutableBytes run, std::size_t datagram_size);
  void receive_own(Instant now, const Endpoint& from, ByteView datagram);
  Instant poll(Instant now);

  [[nodiscard]] RelayId id() const { return relay_id_of(identity_.signing.public_key()); }
  [[nodiscard]] const Network& network() const { return network_; }
  // Null until the time is known.
  [[nodiscard]] const Forwarder* forwarder() const { return forwarder_.get(); }
  [[nodiscard]] bool is_authority() const { return store_ != nullptr; }
  // Whether the network knows this relay by the keys that it has now.
  [[nodiscard]] bool listed() const;
  [[nodiscard]] std::string_view problem() const { return registration_ ? registration_->problem() : ""; }
  [[nodiscard]] const DropCounts& drops() const { return context_.drops; }

 private:
  Instant poll_control(Instant now);

  Context context_;
  Identity identity_;
  Network network_;
  ForwarderOptions options_;
  DatagramSink& socket_;
  Store* store_;
  Uplink uplink_;
  std::unique_ptr<Forwarder> forwarder_;
  std::unique_ptr<Registration> registration_;
  std::unique_ptr<Directory> directory_;
  Instant control_due_ = kLongAgo;
};

}  // namespace spindrift
