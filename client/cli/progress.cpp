#include "client/cli/progress.hpp"

#include <ostream>
#include <utility>

namespace spindrift {

void WaitProgress::show(Time now, const Step& step) {
  if (step.name != shown_) {
    shown_ = step.name;
    since_ = now;
    hinted_ = false;
    err_ << step.name << '\n' << std::flush;
  } else if (now - since_ >= kStall && !step.hint.empty() && !std::exchange(hinted_, true)) {
    err_ << "  This is taking long. " << step.hint << '\n' << std::flush;
  }
}

}  // namespace spindrift
