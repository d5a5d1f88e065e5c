#pragma once

#include <list>

#include "core/runtime/control_protocol.hpp"
#include "core/runtime/event_loop.hpp"

namespace spindrift {

class Tunnel;

// The network namespaces of `spindrift run`, each served by a persona of its own. Their makers open the
// interface and the sockets and pass them here, so that this needs no privileges.
class Enclosures {
 public:
  static constexpr std::size_t kMost = 32;

  Enclosures(EventLoop& loop, Tunnel& tunnel);
  // The programs inside are left with no way out.
  ~Enclosures();
  Enclosures(const Enclosures&) = delete;
  Enclosures& operator=(const Enclosures&) = delete;

  // The `run` command, for operators. With no descriptors it only says how to prepare a namespace.
  // Throws UserError.
  nlohmann::json open(const ControlRequest& request);
  // How many programs are running.
  [[nodiscard]] std::size_t size() const;

 private:
  class Enclosure;

  EventLoop& loop_;
  Tunnel& tunnel_;
  std::list<Enclosure> open_;
};

}  // namespace spindrift
