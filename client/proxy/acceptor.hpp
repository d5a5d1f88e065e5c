#pragma once

#include "core/base/address.hpp"
#include "core/runtime/event_loop.hpp"

namespace spindrift {

// Hands over the connections that come to a TCP listener.
class Acceptor {
 public:
  using Handler = std::function<void(FileDescriptor, const Endpoint& peer)>;

  Acceptor(EventLoop& loop, FileDescriptor listener, Handler handler);

  [[nodiscard]] std::uint16_t port() const { return port_; }

 private:
  void accept_one();

  FileDescriptor listener_;
  std::uint16_t port_;
  Handler handler_;
  FdWatch watch_;
  Timer resume_;
};

}  // namespace spindrift
