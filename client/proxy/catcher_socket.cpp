#include "client/proxy/catcher_socket.hpp"

#include "core/runtime/sockets.hpp"

namespace spindrift {

CatcherSocket::CatcherSocket(EventLoop& loop, FileDescriptor listener, StreamCatcher& catcher)
    : loop_{loop},
      catcher_{catcher},
      acceptor_{loop, std::move(listener),
                [this](FileDescriptor socket, const Endpoint& peer) { admit(std::move(socket), peer); }} {
  catcher_.set_listener(acceptor_.port());
}

void CatcherSocket::admit(FileDescriptor socket, const Endpoint& peer) {
  std::unique_ptr<Conduit> conduit = catcher_.claim(peer);
  if (!conduit) return reset_on_close(socket);
  const std::uint64_t id = next_id_++;
  splices_.try_emplace(id, loop_, std::move(socket), std::move(conduit), [this, id] { splices_.erase(id); });
}

}  // namespace spindrift
