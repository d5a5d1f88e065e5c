#pragma once

#include <map>

#include "client/proxy/acceptor.hpp"
#include "core/session/conduits.hpp"

namespace spindrift {

// SOCKS5 and HTTP on one port. It resolves no name and opens no connection itself.
class ProxyServer {
 public:
  static constexpr std::size_t kMostConnections = 2048;
  static constexpr Duration kTimeToAsk = 20s;

  // `isolation` is empty with no credentials, and otherwise differs for each user name and password. `host`
  // is a name in lower case with no final dot, or an address with no brackets. The last argument may be
  // called at once, or after the server is gone.
  using Dial = std::function<void(const std::string& isolation, const std::string& host, std::uint16_t port,
                                  ErrandDone)>;

  // Port 0 takes a free one. Throws UserError.
  ProxyServer(EventLoop& loop, const Endpoint& listen, Dial dial);
  ~ProxyServer();
  ProxyServer(const ProxyServer&) = delete;
  ProxyServer& operator=(const ProxyServer&) = delete;

  [[nodiscard]] Endpoint endpoint() const { return {address_, acceptor_.port()}; }
  [[nodiscard]] std::size_t connections() const { return connections_.size(); }

 private:
  class Connection;

  void admit(FileDescriptor socket);

  EventLoop& loop_;
  Dial dial_;
  IpAddress address_;
  Acceptor acceptor_;
  std::map<std::uint64_t, std::shared_ptr<Connection>> connections_;
  std::uint64_t next_id_ = 0;
};

}  // namespace spindrift
