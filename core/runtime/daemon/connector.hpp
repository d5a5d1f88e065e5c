#pragma once

#include "core/runtime/event_loop.hpp"
#include "core/session/errand.hpp"

namespace spindrift {

// One attempt at a TCP connection. Destroying it gives the attempt up.
class Connector {
 public:
  // The socket is empty unless the status is kOk.
  using Done = std::function<void(ErrandAnswer::Status, FileDescriptor)>;

  // `done` runs once, never inside the constructor, and may destroy the connector.
  Connector(EventLoop& loop, const Endpoint& target, Duration timeout, Done done,
            const std::optional<IpAddress>& source = std::nullopt);

 private:
  void finish(ErrandAnswer::Status status);

  Done done_;
  FileDescriptor socket_;
  std::optional<FdWatch> watch_;
  ErrandAnswer::Status at_timeout_ = ErrandAnswer::Status::kTimedOut;
  Timer timeout_;
};

}  // namespace spindrift
