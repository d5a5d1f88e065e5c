#include "client/cli/commands.hpp"

#include <nlohmann/json.hpp>
#include <ostream>

#include "client/cli/render.hpp"
#include "client/control/client.hpp"
#include "client/control/fields.hpp"
#include "core/runtime/control_protocol.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

ExitCode exit_code_of(ControlFailure::Kind kind) {
  using Kind = ControlFailure::Kind;
  if (kind == Kind::kNotRunning || kind == Kind::kNoAnswer) return ExitCode::kUnreachable;
  return kind == Kind::kPermissionDenied ? ExitCode::kPermissionDenied : ExitCode::kFailure;
}

// All in ASCII, so that no control character reaches a terminal.
std::string render_json(json result) {
  result["version"] = kControlVersion;
  return result.dump(2, ' ', true) + '\n';
}

// This program has a version whether or not a daemon answers.
json versions(const std::string& socket, std::ostream& err) {
  json result{{"cli_version", SPINDRIFT_VERSION}, {"daemon_version", nullptr}};
  try {
    result["daemon_version"] = field(ask_daemon(socket, "status"), "daemon_version");
  } catch (const ControlFailure& failure) {
    if (failure.kind() != ControlFailure::Kind::kNotRunning) err << "spindrift: " << failure.what() << '\n';
  }
  return result;
}

std::string render_versions(const json& result) {
  const std::string daemon = text_field(result, "daemon_version");
  return "spindrift " + text_field(result, "cli_version") + '\n' +
         (daemon.empty() ? "" : "daemon " + daemon + '\n');
}

std::string output_of(const CliInvocation& invocation, std::ostream& err) {
  const auto show = [&](const json& result, std::string (*render)(const json&)) {
    return invocation.json ? render_json(result) : render(result);
  };
  if (invocation.command == CliCommand::kStatus)
    return show(ask_daemon(invocation.socket, "status"), render_status);
  if (invocation.command == CliCommand::kPaths)
    return show(ask_daemon(invocation.socket, "paths"), render_paths);
  return show(versions(invocation.socket, err), render_versions);
}

}  // namespace

ExitCode run_command(const CliInvocation& invocation, std::ostream& out, std::ostream& err) {
  try {
    if (out << output_of(invocation, err) << std::flush) return ExitCode::kOk;
    err << "spindrift: Cannot write the output. Check that its destination is open and has room.\n";
    return ExitCode::kFailure;
  } catch (const ControlFailure& failure) {
    err << "spindrift: " << failure.what() << '\n';
    return exit_code_of(failure.kind());
  }
}

}  // namespace spindrift
