#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace spindrift::wire {

// Returns the result of a system call, or throws std::system_error if it is negative.
int checked(int result, const char* what);

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Makes a non-blocking TAP device whose frames start with a virtio-net header, so that GSO runs stay whole.
Descriptor open_tap(const std::string& name);

}  // namespace spindrift::wire
