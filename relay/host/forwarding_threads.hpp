#pragma once

#include "core/runtime/wakeup.hpp"
#include "relay/forwarder.hpp"
#include "relay/port/port.hpp"

namespace spindrift {

// A thread, with a loop and a ForwardingWorker, for each of a port's queues but the first, which is the main
// thread's. An exception that ends one of them is thrown again from the main thread's loop.
class ForwardingThreads {
 public:
  // The port and the forwarder must outlive it.
  ForwardingThreads(EventLoop& main_loop, Port& port, Forwarder& forwarder);
  ~ForwardingThreads();

  // Waits for the threads to end.
  void stop();
  [[nodiscard]] PortTraffic traffic() const;

 private:
  class Thread;

  void attend();

  Forwarder& forwarder_;
  Wakeup main_;
  std::vector<std::unique_ptr<Thread>> threads_;
};

}  // namespace spindrift
