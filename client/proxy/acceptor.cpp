#include "client/proxy/acceptor.hpp"

#include "core/runtime/sockets.hpp"

namespace spindrift {
namespace {
constexpr Duration kPauseAfterFailedAccept = 100ms;
}  // namespace

Acceptor::Acceptor(EventLoop& loop, FileDescriptor listener, Handler handler)
    : listener_{std::move(listener)},
      port_{local_port(listener_)},
      handler_{std::move(handler)},
      watch_{loop, listener_.get(), [this](bool, bool) { accept_one(); }},
      resume_{loop, [this] { watch_.want(true, false); }} {
  watch_.want(true, false);
}

void Acceptor::accept_one() {
  Endpoint peer;
  FileDescriptor socket = accept_from(listener_, peer);
  if (!socket) {
    // Out of descriptors or memory, the socket stays ready, and the loop would spin.
    watch_.want(false, false);
    return resume_.start(kPauseAfterFailedAccept);
  }
  if (is_among_the_last(socket)) return reset_on_close(socket);
  handler_(std::move(socket), peer);
}

}  // namespace spindrift
