#pragma once

#include "client/proxy/acceptor.hpp"
#include "client/tunnel/stream_catcher.hpp"
#include "core/runtime/daemon/splice.hpp"

namespace spindrift {

// The listener of a StreamCatcher, which must outlive it. It tells the catcher its port.
class CatcherSocket {
 public:
  // The listener is one from listen_on_interface(), in whichever namespace has the interface.
  CatcherSocket(EventLoop& loop, FileDescriptor listener, StreamCatcher& catcher);
  ~CatcherSocket() { catcher_.set_listener(0); }
  CatcherSocket(const CatcherSocket&) = delete;
  CatcherSocket& operator=(const CatcherSocket&) = delete;

 private:
  void admit(FileDescriptor socket, const Endpoint& peer);

  EventLoop& loop_;
  StreamCatcher& catcher_;
  Acceptor acceptor_;
  std::map<std::uint64_t, Splice> splices_;
  std::uint64_t next_id_ = 0;
};

}  // namespace spindrift
