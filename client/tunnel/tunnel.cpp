#include "client/tunnel/tunnel.hpp"

namespace spindrift {

Tunnel::Tunnel(Random& random, Options options, DatagramSink& socket, PacketWriter write_to_interface)
    : context_{random},
      plan_{options.plan},
      overlay_{context_,        std::move(options.network),
               options.profile, std::move(options.pinned_relays),
               socket,          options.snapshot},
      resolver_{overlay_, std::move(options.name_pins)},
      gateway_{context_, std::move(write_to_interface)},
      calls_{overlay_, resolver_, gateway_, plan_, options.client_seed},
      hosting_{overlay_, gateway_, plan_} {}

const Hosting::Hosted& Tunnel::put_service(Instant now, const ServiceOptions& options) {
  gateway_.set_time(now);
  return hosting_.put(options);
}

void Tunnel::remove_service(Instant now, const VerifyKey& key) {
  gateway_.set_time(now);
  hosting_.remove(key);
}

void Tunnel::from_interface(Instant now, ByteView bytes) {
  gateway_.set_time(now);
  const std::optional<IpPacket> packet = parse_ip(bytes);
  if (!packet) return context_.drops.count(Drop::kBadPacket);
  if (const std::optional<IpAddress> service = plan_.service_at(packet->destination)) {
    calls_.send(*packet, *service);
  } else if (const std::optional<std::uint32_t> visitor = plan_.visitor_at(packet->destination)) {
    hosting_.send(*packet, *visitor);
  } else {
    gateway_.refuse(*packet);
  }
}

void Tunnel::from_socket(Instant now, const Endpoint& from, ByteView datagram) {
  gateway_.set_time(now);
  overlay_.receive(now, from, datagram);
}

Instant Tunnel::poll(Instant now) {
  gateway_.set_time(now);
  Instant next = overlay_.poll(now);
  // Before the calls, which may be waiting for a look-up, and after, since they may have begun one.
  resolver_.poll(now);
  next = std::min({next, calls_.poll(now), hosting_.poll(now)});
  next = std::min(next, resolver_.poll(now));
  return std::min(next, overlay_.poll_links(now));
}

void Tunnel::close(Instant now) {
  calls_.close(now);
  hosting_.close(now);
}

}  // namespace spindrift
