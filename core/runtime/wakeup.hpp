#pragma once

#include "core/runtime/event_loop.hpp"

namespace spindrift {

// Lets other threads have a callback run on a loop. Several rings may be answered by one call.
class Wakeup {
 public:
  Wakeup(EventLoop& loop, std::function<void()> callback);
  // No thread may ring any more.
  ~Wakeup();
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;

  // From any thread.
  void ring();

 private:
  struct State;
  State* state_;
};

}  // namespace spindrift
