#include "core/runtime/daemon/connector.hpp"

#include "core/runtime/sockets.hpp"

namespace spindrift {
namespace {

ErrandAnswer::Status status_for(ConnectError error) {
  using Status = ErrandAnswer::Status;
  switch (error) {
    case ConnectError::kNone:
      return Status::kOk;
    case ConnectError::kRefused:
      return Status::kRefused;
    case ConnectError::kProhibited:
      return Status::kProhibited;
    case ConnectError::kTimedOut:
      return Status::kTimedOut;
    case ConnectError::kNoResources:
      return Status::kBusy;
    case ConnectError::kUnreachable:
      break;
  }
  return Status::kUnreachable;
}

}  // namespace

Connector::Connector(EventLoop& loop, const Endpoint& target, Duration timeout, Done done,
                     const std::optional<IpAddress>& source)
    : done_{std::move(done)}, timeout_{loop, [this] { finish(at_timeout_); }} {
  ConnectError error = ConnectError::kNone;
  socket_ = connect_from(source, target, error);
  if (!socket_) {
    at_timeout_ = status_for(error);
    timeout_.start({});
    return;
  }
  watch_.emplace(loop, socket_.get(), [this](bool, bool) { finish(status_for(connect_error(socket_))); });
  watch_->want(false, true);
  timeout_.start(timeout);
}

void Connector::finish(ErrandAnswer::Status status) {
  watch_.reset();
  timeout_.stop();
  FileDescriptor socket = std::move(socket_);
  if (status != ErrandAnswer::Status::kOk) socket = {};
  const Done done = std::move(done_);  // It must outlive this object.
  done(status, std::move(socket));
}

}  // namespace spindrift
