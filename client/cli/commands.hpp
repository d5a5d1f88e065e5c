#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

namespace spindrift {

enum class ExitCode : std::uint8_t {
  kOk = 0,
  kFailure = 1,
  kUsage = 2,
  kUnreachable = 3,
  kPermissionDenied = 4
};

enum class CliCommand : std::uint8_t { kStatus, kPaths, kVersion };

struct CliInvocation {
  CliCommand command = CliCommand::kStatus;
  std::string socket;
  bool json = false;
};

// Data goes to `out` and messages to `err`.
ExitCode run_command(const CliInvocation& invocation, std::ostream& out, std::ostream& err);

}  // namespace spindrift
