#pragma once

#include <chrono>
#include <deque>

#include "gui/model/reports.hpp"

namespace spindrift::gui {

// The last minute's rates, in bytes a second, from the daemon's running totals.
class RateHistory {
 public:
  using Time = std::chrono::duration<double>;
  static constexpr Time kSpan{60};

  struct Sample {
    Time at{};
    double sent = 0;
    double received = 0;
  };

  void add(Time now, const Status& status);
  [[nodiscard]] const std::deque<Sample>& samples() const { return samples_; }
  [[nodiscard]] Sample latest() const { return samples_.empty() ? Sample{} : samples_.back(); }
  [[nodiscard]] double peak() const;
  // The top of a graph: a round number of bits, no lower than the peak.
  [[nodiscard]] double ceiling() const;

 private:
  struct Totals {
    Time at;
    QString instance;
    std::uint64_t sent;
    std::uint64_t received;
  };

  std::optional<Totals> last_;
  std::deque<Sample> samples_;
};

}  // namespace spindrift::gui
