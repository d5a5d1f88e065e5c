#include <fmt/core.h>

#include <iostream>
#include <thread>

#include "client/cli/caller.hpp"
#include "client/cli/outcome.hpp"
#include "client/cli/render.hpp"
#include "client/cli/steps.hpp"
#include "client/control/fields.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

json status_of(const CliInvocation& invocation) {
  if (invocation.command == CliCommand::kStatus) return ask(invocation, Daemon::kClientElseRelay, "status");
  const json status = ask(invocation, Daemon::kRelayElseClient, "status");
  return text_field(status, "role") == "client" ? ask(invocation, Daemon::kClient, "relay_status") : status;
}

Outcome await_status(const CliInvocation& invocation, std::ostream& err) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{invocation.timeout_seconds};
  for (WaitProgress progress{err};; std::this_thread::sleep_for(WaitProgress::kPause)) {
    const auto now = std::chrono::steady_clock::now();
    try {
      const json result = status_of(invocation);
      const auto step = step_to_publish(result);
      if (!step) return {result, render_status(result)};
      if (now >= deadline) {
        err << render_status(result);
        throw UserError{
            fmt::format("not ready after {} s; the status above says why", invocation.timeout_seconds)};
      }
      progress.show(now, *step);
    } catch (const ControlFailure& failure) {
      if (now >= deadline || !failure.is_silence()) throw;
      progress.show(now, {"Waiting for the daemon.", failure.what()});
    }
  }
}

// Counters change all the time, so they alone are no reason to print it again.
json without_counters(json status) {
  for (const char* key : {"cells", "transport", "drops", "clock_error_s", "key_cache", "bytes", "quota",
                          "traffic", "new_identity_wait_s"})
    status.erase(key);
  if (text_field(status, "role") == "relay") status.erase("exit");
  return status;
}

[[noreturn]] void watch_status(const CliInvocation& invocation, std::ostream& out) {
  constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
  const bool redraws = !invocation.json && &out == &std::cout && output_is_terminal();
  for (json shown;; std::this_thread::sleep_for(500ms)) {
    json status;
    try {
      status = status_of(invocation);
    } catch (const ControlFailure& failure) {
      if (!failure.is_silence()) throw;
      status = {{"state", "unreachable"}, {"detail", failure.what()}};
    }
    const json essence = redraws ? status : without_counters(status);
    if (std::exchange(shown, essence) == essence) continue;
    if (invocation.json) {
      print(out, render_json(status, true));
    } else {
      print(out, redraws ? std::string{kClearScreen} + render_status(status) : render_status(status) + '\n');
    }
  }
}

}  // namespace

Outcome show_status(const CliInvocation& invocation, std::ostream& out, std::ostream& err) {
  if (invocation.follow) watch_status(invocation, out);
  if (invocation.wait) return await_status(invocation, err);
  const json result = status_of(invocation);
  return {result, render_status(result)};
}

}  // namespace spindrift
