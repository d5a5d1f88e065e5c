#include "dns/listener.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <system_error>

#include "core/base/user_error.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kLongestDatagram = 4096;
constexpr int kDatagramsPerTurn = 64;
constexpr int kFreePortTries = 16;
constexpr Duration kAcceptPause = 250ms;

union SocketAddress {
  sockaddr_in6 ipv6;
  sockaddr_in ipv4;
  sockaddr any;
};

void enable(const FileDescriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

// Fills in a port of 0. Returns errno's value.
int bind_socket(FileDescriptor& socket, int type, Endpoint& endpoint) {
  const bool ipv4 = endpoint.address.is_v4();
  SocketAddress address{};
  if (ipv4) {
    address.ipv4 = {.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
    address.ipv4.sin_addr.s_addr = htonl(endpoint.address.v4_value());
  } else {
    address.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    copy_bytes(endpoint.address.bytes, address.ipv6.sin6_addr.s6_addr);
  }
  socklen_t size = ipv4 ? sizeof address.ipv4 : sizeof address.ipv6;
  socket = FileDescriptor{::socket(ipv4 ? AF_INET : AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (!socket) return errno;
  if (type == SOCK_STREAM) enable(socket, SOL_SOCKET, SO_REUSEADDR);
  if (bind(socket.get(), &address.any, size) != 0 || getsockname(socket.get(), &address.any, &size) != 0) {
    return errno;
  }
  endpoint.port = ntohs(ipv4 ? address.ipv4.sin_port : address.ipv6.sin6_port);
  return type == SOCK_STREAM && listen(socket.get(), SOMAXCONN) != 0 ? errno : 0;
}

std::string_view fix_for(int error) {
  if (error == EADDRINUSE) return "Stop the resolver that holds it, or set dns.listen to another address";
  if (error == EACCES) return "Run with CAP_NET_BIND_SERVICE, or set dns.listen to a port above 1023";
  return "Set dns.listen to an address that this machine has";
}

}  // namespace

DnsListener::Sockets DnsListener::open_sockets(const Endpoint& listen) {
  // A free TCP port may be taken in UDP.
  for (int tries = listen.port == 0 ? kFreePortTries : 1;;) {
    Sockets sockets{.endpoint = listen};
    int error = bind_socket(sockets.tcp, SOCK_STREAM, sockets.endpoint);
    if (error == 0) error = bind_socket(sockets.udp, SOCK_DGRAM, sockets.endpoint);
    if (error == 0) return sockets;
    if (--tries > 0) continue;
    throw UserError{fmt::format("Cannot listen for DNS on {}: {}. {}.", listen.to_string(),
                                std::generic_category().message(error), fix_for(error))};
  }
}

DnsListener::DnsListener(EventLoop& loop, Options options)
    : loop_{loop},
      options_{std::move(options)},
      sockets_{open_sockets(options_.listen)},
      udp_watch_{loop, sockets_.udp.get(), [this](bool, bool) { receive_datagrams(); }},
      tcp_watch_{loop, sockets_.tcp.get(), [this](bool, bool) { accept_connection(); }},
      resume_accepting_{loop, [this] { tcp_watch_.want(true, false); }} {
  udp_watch_.want(true, false);
  tcp_watch_.want(true, false);
}

void DnsListener::reply(const DnsAsker& asker, ByteView message) {
  if (const auto found = connections_.find(asker.connection); found != connections_.end()) {
    found->second.reply(message);
  } else if (asker.over_udp() && !message.empty()) {
    // If this fails, the asker asks again.
    sendto(sockets_.udp.get(), message.data(), message.size(), 0,
           reinterpret_cast<const sockaddr*>(&asker.address), asker.address_size);
  }
}

void DnsListener::receive_datagrams() {
  ByteArray<kLongestDatagram> buffer;
  for (int i = 0; i < kDatagramsPerTurn; ++i) {
    DnsAsker asker;
    const ssize_t size = recvfrom(sockets_.udp.get(), buffer.data(), buffer.size(), 0,
                                  reinterpret_cast<sockaddr*>(&asker.address), &asker.address_size);
    if (size < 0) return;
    options_.on_message(asker, ByteView{buffer}.first(static_cast<std::size_t>(size)));
  }
}

void DnsListener::accept_connection() {
  FileDescriptor socket{accept4(sockets_.tcp.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!socket) {
    if (errno == EAGAIN || errno == ECONNABORTED) return;
    // Out of descriptors or memory, the socket stays ready, and the loop would spin.
    tcp_watch_.want(false, false);
    resume_accepting_.start(kAcceptPause);
    return;
  }
  if (connections_.size() >= options_.max_connections) {
    options_.on_overload();
    return;
  }
  enable(socket, IPPROTO_TCP, TCP_NODELAY);
  const std::uint64_t id = ++last_connection_;
  connections_.try_emplace(
      id, loop_, std::move(socket), options_.idle_timeout,
      [this, id](ByteView message) { options_.on_message({.connection = id}, message); },
      [this, id] { connections_.erase(id); });
}

}  // namespace spindrift
