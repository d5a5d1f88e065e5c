#pragma once

#include "client/tunnel/stream_catcher.hpp"
#include "core/node/call.hpp"
#include "core/node/gateway.hpp"

namespace spindrift {

// The calling side of the tunnel: a session for each service that local programs send to.
class Calls {
 public:
  static constexpr std::size_t kMostCalls = 256;
  // With no TCP connection open, a session ends after this long, and the next one cannot be linked to it.
  static constexpr Duration kIdleLife = 5min;

  struct Peer {
    Peer(Calls& calls, const Lease& lease);
    [[nodiscard]] Gateway::Addressing addressing() const;

    std::string name;
    IpAddress ipv4;
    IpAddress ipv6;
    FlowTable flows;
    Call call;
    bool is_private;
    bool takes_packets;
    Instant opened;
    Instant last_used;
    std::vector<Bytes> first_packets;  // To refuse, if the session never opens.
  };
  using Peers = std::map<VerifyKey, Peer>;

  Calls(Overlay& overlay, Resolver& resolver, Gateway& gateway, StreamCatcher& catcher,
        const AddressPlan& plan, IdentitySeed client_seed)
      : overlay_{overlay},
        resolver_{resolver},
        gateway_{gateway},
        catcher_{catcher},
        plan_{plan},
        client_seed_{std::move(client_seed)} {}

  // `service` is the packet's destination as the directory knows it.
  void send(const IpPacket& packet, const IpAddress& service);
  void dial(Resolver::Subject service, std::uint16_t port, ErrandDone done);
  Instant poll(Instant now);
  void close(Instant now);
  [[nodiscard]] bool has_errands() const;
  [[nodiscard]] const Peers& peers() const { return peers_; }
  // The last few private services that have left a call unanswered, and have answered none since.
  [[nodiscard]] const std::vector<std::string>& shut_out_by() const { return shut_out_by_; }
  // What a private service must list to admit this client. `name` is its claim's shown name.
  [[nodiscard]] DhPublic client_key(std::string_view name) const {
    return client_key_for(client_seed_, name).public_key;
  }

 private:
  void send(const IpPacket& packet, Peer& peer);
  Peer* peer_for(const Lease& lease);
  void end(Instant now, Peer& peer);
  void note_admission(Instant now, const Peer& peer);

  Overlay& overlay_;
  Resolver& resolver_;
  Gateway& gateway_;
  StreamCatcher& catcher_;
  const AddressPlan& plan_;
  IdentitySeed client_seed_;
  Peers peers_;
  std::size_t dials_looking_up_ = 0;
  std::vector<std::string> shut_out_by_;
  std::map<IpAddress, Peer*> by_address_;
};

}  // namespace spindrift
