#pragma once

#include <chrono>
#include <iosfwd>
#include <string>

namespace spindrift {

// Tells of a wait in plain lines: each new step, and one hint for a step that drags on.
class WaitProgress {
 public:
  using Time = std::chrono::steady_clock::time_point;
  static constexpr std::chrono::seconds kStall{10};
  static constexpr std::chrono::milliseconds kPause{100};

  struct Step {
    std::string name;
    std::string hint{};
  };

  explicit WaitProgress(std::ostream& err) : err_{err} {}
  void show(Time now, const Step& step);

 private:
  std::ostream& err_;
  std::string shown_;
  Time since_{};
  bool hinted_ = false;
};

}  // namespace spindrift
