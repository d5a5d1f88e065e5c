#pragma once

#include "client/tunnel/gateway.hpp"
#include "core/node/call.hpp"

namespace spindrift {

// The calling side of the tunnel: a session for each service that local programs send to.
class Calls {
 public:
  static constexpr std::size_t kMostCalls = 256;
  // With no TCP connection open, a session ends after this long, and the next one cannot be linked to it.
  static constexpr Duration kIdleLife = 5min;

  struct Peer {
    Peer(Calls& calls, const Lease& lease);

    std::string name;
    IpAddress ipv4;
    IpAddress ipv6;
    FlowTable flows;
    Call call;
    Instant last_used;
    std::vector<Bytes> first_packets;  // To refuse, if the session never opens.
  };
  using Peers = std::map<VerifyKey, Peer>;

  Calls(Overlay& overlay, Resolver& resolver, Gateway& gateway)
      : overlay_{overlay}, resolver_{resolver}, gateway_{gateway} {}

  // `service` is the packet's destination as the directory knows it.
  void send(const IpPacket& packet, const IpAddress& service);
  Instant poll(Instant now);
  void close(Instant now);
  [[nodiscard]] const Peers& peers() const { return peers_; }

 private:
  void send(const IpPacket& packet, Peer& peer);
  Peer* peer_for(const Lease& lease);

  Overlay& overlay_;
  Resolver& resolver_;
  Gateway& gateway_;
  Peers peers_;
  std::map<IpAddress, Peer*> by_address_;
};

}  // namespace spindrift
