#pragma once

#include <functional>
#include <memory>

#include "core/base/time.hpp"
#include "core/runtime/file_descriptor.hpp"

struct uv_loop_s;

namespace spindrift {

// One thread's loop. A turn polls I/O and runs its callbacks, then the timers that are due, then every
// AfterPoll. The loop must outlive the watchers below; each may be destroyed from inside any callback.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  // Returns after stop(), or when there is nothing left to wait for. An exception that leaves a callback
  // stops the loop and is thrown again from here.
  void run();
  // Takes effect at the end of the turn.
  void stop();
  uv_loop_s* raw();

  struct State;
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

// Fires once for each start().
class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> callback);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // Replaces any earlier start. The delay is rounded up to whole ticks of a millisecond clock, so a busy loop
  // may fire within a tick before it ends. Zero or less means the next turn, whose poll does not block.
  void start(Duration after);
  void stop();

 private:
  struct State;
  State* state_;
};

// Reports, once a turn, a descriptor that is ready. It starts out wanting nothing, and must be destroyed
// before the descriptor is closed. An error shows as readiness for whatever is wanted.
class FdWatch {
 public:
  FdWatch(EventLoop& loop, int fd, std::function<void(bool readable, bool writable)> callback);
  ~FdWatch();
  FdWatch(const FdWatch&) = delete;
  FdWatch& operator=(const FdWatch&) = delete;

  // Free when nothing changes.
  void want(bool read, bool write);

 private:
  struct State;
  State* state_;
};

// Runs at the end of every turn, after I/O callbacks and timers and before the loop sleeps again: the place
// to flush what they produced. Several run in the order of their construction. It never wakes the loop.
class AfterPoll {
 public:
  AfterPoll(EventLoop& loop, std::function<void()> callback);
  ~AfterPoll();
  AfterPoll(const AfterPoll&) = delete;
  AfterPoll& operator=(const AfterPoll&) = delete;

 private:
  EventLoop::State& loop_;
  std::shared_ptr<std::function<void()>> task_;
};

// Delivers a signal as an ordinary callback.
class SignalWatch {
 public:
  SignalWatch(EventLoop& loop, int signal, std::function<void()> callback);
  ~SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

 private:
  struct State;
  State* state_;
};

}  // namespace spindrift
