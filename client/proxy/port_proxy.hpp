#pragma once

#include <map>

#include "client/proxy/stream_pair.hpp"
#include "core/base/address.hpp"
#include "core/ip/segment.hpp"

namespace spindrift {

// Passes one port of a service on to a target. It listens on a free port, to which the tunnel redirects the
// published one, so another program may hold the published port on every address.
class PortProxy {
 public:
  struct Options {
    std::string interface;
    Protocol protocol = Protocol::kTcp;
    // Connections, or UDP senders. Beyond it, the visitor that has the most loses its least recent.
    std::size_t most_links = 1024;
    Duration udp_idle_life = 5min;
  };

  // Throws UserError.
  PortProxy(EventLoop& loop, Options options);

  // Until then it serves nobody. Open TCP connections keep their target.
  void serve(std::vector<IpPrefix> visitors, const Endpoint& target);
  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::size_t links() const { return links_.size(); }

 private:
  struct Link {
    std::uint64_t last_use = 0;
    std::optional<StreamPair> stream;
    FileDescriptor udp_socket;
    std::optional<FdWatch> udp_watch;
  };
  using Links = std::map<Endpoint, Link>;

  void accept_connection();
  void from_visitor();
  void from_target(const Endpoint& visitor);
  Link* open_udp_link(const Endpoint& visitor);
  Link& add_link(const Endpoint& visitor);
  void expire_udp_links();
  [[nodiscard]] bool admits(const Endpoint& peer) const;

  EventLoop& loop_;
  Options options_;
  FileDescriptor listener_;
  std::uint16_t port_;
  FdWatch watch_;
  Timer resume_accepting_;
  Timer expiry_;
  std::vector<IpPrefix> visitors_;
  Endpoint target_;
  Links links_;
  std::uint64_t uses_ = 0;
  std::uint64_t uses_at_expiry_ = 0;
};

}  // namespace spindrift
