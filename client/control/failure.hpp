#pragma once

#include <cstdint>
#include <string>

#include "core/base/user_error.hpp"

namespace spindrift {

// Why the daemon gave no result. The text gives the cause and the fix, and is safe to print.
class ControlFailure : public UserError {
 public:
  enum class Kind : std::uint8_t {
    kNotRunning,
    kNoAnswer,  // It timed out or hung up.
    kPermissionDenied,
    kUntrustedServer,
    kVersionMismatch,
    kBadReply,
    kRefused,  // Any other error that the daemon reports.
  };

  ControlFailure(Kind kind, const std::string& cause_and_fix) : UserError{cause_and_fix}, kind_{kind} {}
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_silence() const { return kind_ == Kind::kNotRunning || kind_ == Kind::kNoAnswer; }

 private:
  Kind kind_;
};

}  // namespace spindrift
