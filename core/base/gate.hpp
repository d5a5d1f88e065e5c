#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

namespace spindrift {

// A lock for one writer and many readers, for std::scoped_lock and std::shared_lock. Busy readers cannot
// starve the writer, as they can with a bare std::shared_mutex. It is not recursive.
class Gate {
 public:
  void lock() {
    turnstile_.lock();
    wanted_ = true;
    room_.lock();
  }
  void unlock() {
    room_.unlock();
    wanted_ = false;
    turnstile_.unlock();
  }

  void lock_shared() {
    if (wanted_) const std::scoped_lock behind_the_writer{turnstile_};
    room_.lock_shared();
  }
  void unlock_shared() { room_.unlock_shared(); }

 private:
  std::mutex turnstile_;
  std::atomic<bool> wanted_ = false;
  std::shared_mutex room_;
};

}  // namespace spindrift
