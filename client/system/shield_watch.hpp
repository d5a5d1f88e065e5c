#pragma once

#include <list>

#include "core/runtime/event_loop.hpp"

namespace spindrift {

[[nodiscard]] bool may_change_network();

// A text that changes when the shield in the kernel does. Throws UserError.
std::string describe_shield();

// Calls back after anyone has changed a firewall table, a routing rule, a route, an address or a link.
class ShieldWatch {
 public:
  ShieldWatch(EventLoop& loop, const std::function<void()>& on_change);

 private:
  struct Listener {
    Listener(EventLoop& loop, FileDescriptor notices, const std::function<void()>& on_change);
    FileDescriptor socket;
    FdWatch watch;
  };
  std::list<Listener> listeners_;
};

}  // namespace spindrift
