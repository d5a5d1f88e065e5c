#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cerrno>

#include "core/base/user_error.hpp"
#include "core/runtime/socket_address_linux.hpp"
#include "core/runtime/sockets.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

constexpr rlim_t kSpareDescriptors = 256;
// A visitor whose session has ended sends no reset, so only a probe frees its connections.
constexpr int kIdleSecondsBeforeProbe = 600;

void set_option(const FileDescriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

FileDescriptor open_socket(int family, Protocol protocol) {
  const int type = protocol == Protocol::kTcp ? SOCK_STREAM : SOCK_DGRAM;
  FileDescriptor made{socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  if (made && protocol == Protocol::kTcp) set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
  return made;
}

// The usual soft limit of 1024 is only for programs that use select().
rlim_t raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

Transfer transfer_of(ssize_t size) {
  if (size >= 0) return {Transfer::Result::kDone, static_cast<std::size_t>(size)};
  return {errno == EAGAIN || errno == EINTR ? Transfer::Result::kWouldBlock : Transfer::Result::kFailed};
}

}  // namespace

FileDescriptor listen_on_interface(const std::string& interface, Protocol protocol) {
  FileDescriptor socket = open_socket(AF_INET6, protocol);
  const int family = socket ? AF_INET6 : AF_INET;
  if (!socket) socket = open_socket(family, protocol);
  if (family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (socket && protocol == Protocol::kTcp) {  // Accepted sockets inherit these.
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kIdleSecondsBeforeProbe);
  }
  SocketAddress wildcard{};
  const socklen_t size = to_socket_address({}, family, wildcard);
  const auto name_size = static_cast<socklen_t>(interface.size());
  if (!socket || setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.data(), name_size) != 0 ||
      bind(socket.get(), &wildcard.any, size) != 0 ||
      (protocol == Protocol::kTcp && listen(socket.get(), SOMAXCONN) != 0)) {
    throw UserError{
        fmt::format("cannot listen on {} for a port with a target: {}; run as root, or forward fewer ports",
                    interface, error_text(errno))};
  }
  return socket;
}

std::uint16_t local_port(const FileDescriptor& socket) {
  SocketAddress address{};
  socklen_t size = sizeof address;
  getsockname(socket.get(), &address.any, &size);
  return to_endpoint(address).port;
}

FileDescriptor accept_from(const FileDescriptor& listener, Endpoint& peer) {
  SocketAddress address{};
  socklen_t size = sizeof address;
  FileDescriptor socket{accept4(listener.get(), &address.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  peer = to_endpoint(address);
  return socket;
}

FileDescriptor connect_to(const Endpoint& target, Protocol protocol) {
  static const rlim_t limit = raise_descriptor_limit();
  const int family = family_of(target);
  FileDescriptor socket = open_socket(family, protocol);
  // The kernel gives out the lowest free number.
  if (!socket || static_cast<rlim_t>(socket.get()) + kSpareDescriptors > limit) return {};
  SocketAddress address{};
  const socklen_t size = to_socket_address(target, family, address);
  if (connect(socket.get(), &address.any, size) != 0 && errno != EINPROGRESS) return {};
  return socket;
}

Transfer receive(const FileDescriptor& socket, MutableBytes buffer, Endpoint* from) {
  SocketAddress address{};
  socklen_t size = sizeof address;
  const Transfer transfer =
      transfer_of(recvfrom(socket.get(), buffer.data(), buffer.size(), 0, &address.any, &size));
  if (from != nullptr) *from = to_endpoint(address);
  return transfer;
}

Transfer transmit(const FileDescriptor& socket, ByteView bytes) {
  return transfer_of(send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

void transmit_to(const FileDescriptor& listener, ByteView datagram, const Endpoint& to) {
  // Linux lets a socket of both versions take an IPv4 address as it is.
  SocketAddress address{};
  const socklen_t size = to_socket_address(to, family_of(to), address);
  sendto(listener.get(), datagram.data(), datagram.size(), 0, &address.any, size);
}

bool is_connected(const FileDescriptor& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0;
}

void end_output(const FileDescriptor& socket) { shutdown(socket.get(), SHUT_WR); }

void reset_on_close(const FileDescriptor& socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace spindrift
