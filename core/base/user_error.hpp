#pragma once

#include <stdexcept>

namespace spindrift {

// A problem that the user can mend: a bad config, a missing privilege. Its text gives the cause and the
// fix. Input from the network never throws.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace spindrift
