#include "client/proxy/port_proxy.hpp"

#include <algorithm>

#include "core/runtime/sockets.hpp"

namespace spindrift {
namespace {
constexpr Duration kAcceptPause = 100ms;
constexpr int kDatagramsPerTurn = 64;
}  // namespace

PortProxy::PortProxy(EventLoop& loop, Options options)
    : loop_{loop},
      options_{std::move(options)},
      listener_{listen_on_interface(options_.interface, options_.protocol)},
      port_{local_port(listener_)},
      watch_{
          loop, listener_.get(),
          [this](bool, bool) { options_.protocol == Protocol::kTcp ? accept_connection() : from_visitor(); }},
      resume_accepting_{loop, [this] { watch_.want(true, false); }},
      expiry_{loop, [this] { expire_udp_links(); }} {
  watch_.want(true, false);
  if (options_.protocol == Protocol::kUdp) expiry_.start(options_.udp_idle_life);
}

void PortProxy::serve(std::vector<IpPrefix> visitors, const Endpoint& target) {
  visitors_ = std::move(visitors);
  if (std::exchange(target_, target) != target && options_.protocol == Protocol::kUdp) links_.clear();
}

// Another service on this machine may list the very port that the kernel gave us.
bool PortProxy::admits(const Endpoint& peer) const {
  return std::ranges::any_of(visitors_, [&](const IpPrefix& block) { return block.contains(peer.address); });
}

PortProxy::Link& PortProxy::add_link(const Endpoint& visitor) {
  links_.erase(visitor);
  if (links_.size() >= options_.most_links) {
    std::map<IpAddress, std::size_t> held;
    for (const auto& [peer, link] : links_) ++held[peer.address];
    const auto goes_before = [&](const Links::value_type& a, const Links::value_type& b) {
      return std::pair{held[b.first.address], a.second.last_use} <
             std::pair{held[a.first.address], b.second.last_use};
    };
    links_.erase(std::ranges::min_element(links_, goes_before));
  }
  Link& link = links_[visitor];
  link.last_use = ++uses_;
  return link;
}

void PortProxy::accept_connection() {
  Endpoint peer;
  FileDescriptor visitor = accept_from(listener_, peer);
  if (!visitor) {
    // Out of descriptors or memory, the socket stays ready, and the loop would spin.
    watch_.want(false, false);
    return resume_accepting_.start(kAcceptPause);
  }
  FileDescriptor target = admits(peer) ? connect_to(target_, Protocol::kTcp) : FileDescriptor{};
  if (!target) return reset_on_close(visitor);
  add_link(peer).stream.emplace(loop_, std::move(visitor), std::move(target),
                                [this, peer] { links_.erase(peer); });
}

PortProxy::Link* PortProxy::open_udp_link(const Endpoint& visitor) {
  FileDescriptor socket = admits(visitor) ? connect_to(target_, Protocol::kUdp) : FileDescriptor{};
  if (!socket) return nullptr;
  Link& link = add_link(visitor);
  link.udp_socket = std::move(socket);
  link.udp_watch.emplace(loop_, link.udp_socket.get(), [this, visitor](bool, bool) { from_target(visitor); });
  link.udp_watch->want(true, false);
  return &link;
}

void PortProxy::from_visitor() {
  ByteArray<kMaxIpPacketSize> buffer;
  for (int i = 0; i < kDatagramsPerTurn; ++i) {
    Endpoint visitor;
    const Transfer read = receive(listener_, buffer, &visitor);
    if (read.result != Transfer::Result::kDone) return;
    const auto found = links_.find(visitor);
    Link* link = found != links_.end() ? &found->second : open_udp_link(visitor);
    if (link == nullptr) continue;
    link->last_use = ++uses_;
    transmit(link->udp_socket, ByteView{buffer}.first(read.size));
  }
}

void PortProxy::from_target(const Endpoint& visitor) {
  Link& link = links_.at(visitor);
  ByteArray<kMaxIpPacketSize> buffer;
  for (int i = 0; i < kDatagramsPerTurn; ++i) {
    const Transfer read = receive(link.udp_socket, buffer);
    if (read.result != Transfer::Result::kDone) return;
    link.last_use = ++uses_;
    transmit_to(listener_, ByteView{buffer}.first(read.size), visitor);
  }
}

void PortProxy::expire_udp_links() {
  std::erase_if(links_, [&](const auto& entry) { return entry.second.last_use <= uses_at_expiry_; });
  uses_at_expiry_ = uses_;
  expiry_.start(options_.udp_idle_life);
}

}  // namespace spindrift
