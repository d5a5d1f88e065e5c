#include "client/tunnel/calls.hpp"

#include <algorithm>

#include "core/records/names.hpp"

namespace spindrift {
namespace {
constexpr std::size_t kMostFirstPackets = 16;
constexpr std::size_t kMostShutOut = 8;
constexpr Duration kUsualOpening = 3s;
}  // namespace

Calls::Peer::Peer(Calls& calls, const Lease& lease)
    : name{lease.claim.shown_name()},
      ipv4{calls.plan_.of_lease(lease.ipv4)},
      ipv6{ipv6_of(lease.claim.identity.signing)},
      call{calls.gateway_.now(),
           calls.overlay_,
           calls.resolver_,
           lease.claim,
           calls.client_seed_,
           [this, &gateway = calls.gateway_](ByteView carried) {
             if (gateway.from_session(carried, flows, call.transport(), addressing()))
               last_used = gateway.now();
           }},
      is_private{lease.claim.is_private},
      takes_packets{lease.claim.packets},
      opened{calls.gateway_.now()},
      last_used{opened} {}

Gateway::Addressing Calls::Peer::addressing() const {
  return [this](bool is_ipv6, const Flow& flow) {
    return Gateway::Addresses{is_ipv6 ? ipv6 : ipv4, flow.local};
  };
}

void Calls::send(const IpPacket& packet, const IpAddress& service) {
  if (const auto known = by_address_.find(packet.destination); known != by_address_.end()) {
    return send(packet, *known->second);
  }
  // What is left of an ended session is no reason for a look-up, whose timing would tie the two together.
  if (packet.segment.protocol == Protocol::kTcp && !packet.segment.has_syn()) return gateway_.reset(packet);
  resolver_.resolve(gateway_.now(), service,
                    [this, bytes = to_bytes(packet.bytes)](Resolver::Outcome, const Lease* lease) {
                      const std::optional<IpPacket> held = parse_ip(bytes);
                      if (!held) return;
                      Peer* peer = lease != nullptr ? peer_for(*lease) : nullptr;
                      if (peer == nullptr) return gateway_.refuse(*held);
                      send(*held, *peer);
                    });
}

void Calls::dial(Resolver::Subject service, std::uint16_t port, ErrandDone done) {
  ++dials_looking_up_;
  resolver_.resolve(gateway_.now(), std::move(service),
                    [this, port, done = std::move(done)](Resolver::Outcome outcome, const Lease* lease) {
                      using enum ErrandAnswer::Status;
                      --dials_looking_up_;
                      if (lease == nullptr)
                        return done({outcome == Resolver::Outcome::kNotFound ? kNoSuchName : kUnreachable},
                                    nullptr);
                      Peer* peer = peer_for(*lease);
                      if (peer == nullptr) return done({kBusy}, nullptr);
                      peer->last_used = gateway_.now();
                      peer->call.conduits().ask(gateway_.now(), {.port = port}, done);
                    });
}

void Calls::send(const IpPacket& packet, Peer& peer) {
  peer.last_used = gateway_.now();
  if (!peer.takes_packets) return catcher_.catch_packet(gateway_.now(), packet);
  if (!peer.call.established() && peer.first_packets.size() < kMostFirstPackets) {
    peer.first_packets.push_back(to_bytes(packet.bytes));
  }
  gateway_.to_session(packet, peer.flows, peer.call.transport());
}

Calls::Peer* Calls::peer_for(const Lease& lease) {
  const VerifyKey& key = lease.claim.identity.signing;
  if (peers_.size() >= kMostCalls && !peers_.contains(key)) return nullptr;
  Peer& peer = peers_.try_emplace(key, *this, lease).first->second;
  by_address_.emplace(peer.ipv4, &peer);
  by_address_.emplace(peer.ipv6, &peer);
  return &peer;
}

void Calls::note_admission(Instant now, const Peer& peer) {
  if (peer.call.established()) {
    std::erase(shut_out_by_, peer.name);
  } else if (peer.is_private && now - peer.opened >= kUsualOpening &&
             std::ranges::find(shut_out_by_, peer.name) == shut_out_by_.end()) {
    if (shut_out_by_.size() == kMostShutOut) shut_out_by_.erase(shut_out_by_.begin());
    shut_out_by_.push_back(peer.name);
  }
}

Instant Calls::poll(Instant now) {
  Instant next = kNever;
  for (auto at = peers_.begin(); at != peers_.end();) {
    Peer& peer = at->second;
    next = std::min(next, peer.call.poll(now));
    note_admission(now, peer);
    if (peer.call.established()) peer.first_packets.clear();
    if (peer.call.errands() > 0) peer.last_used = now;
    if (!peer.call.over() && (peer.flows.has_open_connection() || now - peer.last_used < kIdleLife)) {
      ++at;
      continue;
    }
    end(now, peer);
    std::erase_if(by_address_, [&](const auto& entry) { return entry.second == &peer; });
    at = peers_.erase(at);
  }
  return next;
}

void Calls::end(Instant now, Peer& peer) {
  for (const Bytes& bytes : std::exchange(peer.first_packets, {})) {
    if (const std::optional<IpPacket> packet = parse_ip(bytes)) gateway_.refuse(*packet);
  }
  gateway_.reset_all(peer.flows, peer.addressing());
  peer.call.transport().close(now);
}

void Calls::close(Instant now) {
  for (auto& [key, peer] : peers_) end(now, peer);
}

bool Calls::has_errands() const {
  return dials_looking_up_ > 0 ||
         std::ranges::any_of(peers_, [](const auto& entry) { return entry.second.call.errands() > 0; });
}

}  // namespace spindrift
