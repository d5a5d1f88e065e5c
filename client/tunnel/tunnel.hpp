#pragma once

#include "client/tunnel/calls.hpp"
#include "client/tunnel/hosting.hpp"

namespace spindrift {

// All of a client that does no I/O: IP packets on one side, datagrams on the other.
class Tunnel {
 public:
  struct Options {
    NetworkHistory network;
    Profile profile;
    AddressPlan plan;
    PinnedRelays pinned_relays;
    NamePins name_pins;
    Bytes snapshot;
    IdentitySeed client_seed;
  };

  Tunnel(Random& random, Options options, DatagramSink& socket, PacketWriter write_to_interface);
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;

  const Hosting::Hosted& put_service(Instant now, const ServiceOptions& options);
  void remove_service(Instant now, const VerifyKey& key);
  void forget_pin(const std::string& name) { resolver_.forget_pin(name); }
  // The relay must outlive the tunnel.
  void use_relay(OwnRelay& relay) { overlay_.use_relay(relay); }

  void from_interface(Instant now, ByteView bytes);
  void from_socket(Instant now, const Endpoint& from, ByteView datagram);
  void resolve(Instant now, const std::string& name, Resolver::Done done) {
    resolver_.resolve(now, name, std::move(done));
  }
  void on_network_change(Instant now) { overlay_.on_network_change(now); }
  Instant poll(Instant now);
  // Tells the peers that their sessions are over.
  void close(Instant now);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const AddressPlan& plan() const { return plan_; }
  [[nodiscard]] const Overlay& overlay() const { return overlay_; }
  [[nodiscard]] const Resolver& resolver() const { return resolver_; }
  [[nodiscard]] const Calls& calls() const { return calls_; }
  [[nodiscard]] const Hosting& hosting() const { return hosting_; }

 private:
  Context context_;
  AddressPlan plan_;
  Overlay overlay_;
  Resolver resolver_;
  Gateway gateway_;
  Calls calls_;
  Hosting hosting_;
};

}  // namespace spindrift
