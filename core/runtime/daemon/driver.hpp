#pragma once

#include <string_view>

#include "core/runtime/event_loop.hpp"

namespace spindrift {

// Runs a state machine on a loop: polls it at the end of every turn, and wakes the loop when it next asks.
class Driver {
 public:
  Driver(EventLoop& loop, std::function<Instant(Instant)> poll);

  // Returns on SIGTERM or SIGINT.
  void run();

 private:
  void turn();

  EventLoop& loop_;
  std::function<Instant(Instant)> poll_;
  Timer wake_;
  Instant wakes_at_ = kNever;
  AfterPoll after_poll_;
  SignalWatch terminate_;
  SignalWatch interrupt_;
};

// Calls `body` as a daemon's main: a failure becomes a message on stderr and exit code 1.
int run_program(std::string_view name, const std::function<void()>& body);

}  // namespace spindrift
