#include "client/cli/commands.hpp"

#include <fmt/core.h>

#include <ostream>
#include <thread>

#include "client/cli/outcome.hpp"
#include "client/cli/render.hpp"
#include "client/control/client.hpp"
#include "client/control/fields.hpp"
#include "core/runtime/control_protocol.hpp"
#include "core/runtime/daemon/common_config.hpp"

namespace spindrift {
namespace {
using nlohmann::json;
using Kind = ControlFailure::Kind;

ExitCode exit_code_of(Kind kind) {
  if (kind == Kind::kNotRunning || kind == Kind::kNoAnswer) return ExitCode::kUnreachable;
  return kind == Kind::kPermissionDenied ? ExitCode::kPermissionDenied : ExitCode::kFailure;
}

std::string socket_of(const Places& places, bool relay) {
  std::string usual = places.control_socket(relay ? "spindrift-relay" : "spindrift");
  try {
    const auto node =
        load_yaml(relay ? places.relay_config() : places.client_config()).optional("control_socket");
    return node ? node->path().string() : usual;
  } catch (const UserError&) {
    return usual;  // A daemon may run with its config broken, or closed to this user.
  }
}

// All in ASCII, so that no control character reaches a terminal.
std::string render_json(json result) {
  result["version"] = kControlVersion;
  return result.dump(2, ' ', true, json::error_handler_t::replace) + '\n';
}

// This program has a version whether or not a daemon answers.
Outcome versions(const CliInvocation& invocation, std::ostream& err) {
  json result{{"cli_version", SPINDRIFT_VERSION}, {"daemon_version", nullptr}};
  try {
    result["daemon_version"] = field(ask(invocation, Daemon::kClientElseRelay, "status"), "daemon_version");
  } catch (const ControlFailure& failure) {
    if (failure.kind() != Kind::kNotRunning) err << "spindrift: " << failure.what() << '\n';
  }
  const std::string daemon = text_field(result, "daemon_version");
  return {result, "spindrift " SPINDRIFT_VERSION "\n" + (daemon.empty() ? "" : "daemon " + daemon + '\n')};
}

json status_of(const CliInvocation& invocation) {
  if (invocation.command == CliCommand::kStatus) return ask(invocation, Daemon::kClientElseRelay, "status");
  const json status = ask(invocation, Daemon::kRelayElseClient, "status");
  return text_field(status, "role") == "client" ? ask(invocation, Daemon::kClient, "relay_status") : status;
}

bool is_ready(const json& status) {
  const std::string state = text_field(status, "state");
  const auto published = [](const json& service) { return text_field(service, "state") == "published"; };
  return (state == "connected" || state == "listed") &&
         std::ranges::all_of(list_field(status, "services"), published);
}

Outcome status(const CliInvocation& invocation, std::ostream& err) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{invocation.timeout_seconds};
  for (;; std::this_thread::sleep_for(100ms)) {
    const bool last_try = !invocation.wait || std::chrono::steady_clock::now() >= deadline;
    try {
      const json result = status_of(invocation);
      if (!invocation.wait || is_ready(result)) return {result, render_status(result)};
      if (!last_try) continue;
      err << render_status(result);
      throw UserError{
          fmt::format("not ready after {} s; the status above says why", invocation.timeout_seconds)};
    } catch (const ControlFailure& failure) {
      if (last_try || exit_code_of(failure.kind()) != ExitCode::kUnreachable) throw;
    }
  }
}

bool is_running(const CliInvocation& invocation, Daemon daemon) {
  try {
    ask(invocation, daemon, "status");
    return true;
  } catch (const ControlFailure& failure) {
    return failure.kind() != Kind::kNotRunning;
  }
}

void reload_one(const CliInvocation& invocation, Daemon daemon, std::string_view name, Outcome& outcome) {
  const json result = ask(invocation, daemon, "reload");
  outcome.advice += fmt::format("Reloaded {}.\n", name);
  for (const json& key : list_field(result, "needs_restart")) {
    outcome.result["needs_restart"].push_back(key);
    outcome.advice += fmt::format("The change of `{}` waits until it is restarted.\n", text_value(key));
  }
}

// One daemon's refusal does not hold the other back.
Outcome reload(const CliInvocation& invocation, std::ostream& err) {
  Outcome outcome{{{"needs_restart", json::array()}}};
  std::optional<Kind> failed;
  std::string causes;
  for (const auto& [daemon, name] :
       {std::pair{Daemon::kClient, "spindriftd"}, std::pair{Daemon::kRelay, "spindrift-relay"}}) {
    try {
      if (invocation.socket.empty()) reload_one(invocation, daemon, name, outcome);
    } catch (const ControlFailure& failure) {
      if (failure.kind() == Kind::kNotRunning) continue;
      causes += fmt::format("{}{} was not reloaded. {}", failed ? "\n" : "", name, failure.what());
      failed = failure.kind();
    }
  }
  if (failed) {
    err << outcome.advice;
    throw ControlFailure{*failed, causes};
  }
  // The socket was given, or else this says which daemon is down.
  if (outcome.advice.empty()) reload_one(invocation, Daemon::kClientElseRelay, "the daemon", outcome);
  return outcome;
}

Outcome switch_relay(const CliInvocation& invocation, std::ostream& err) {
  const bool on = invocation.command == CliCommand::kRelayOn;
  if (!on && invocation.socket.empty() && is_running(invocation, Daemon::kRelay))
    err << "This is only for a client's own relay. spindrift-relay runs here, and relays until you stop "
           "it.\n";
  Outcome outcome{ask(invocation, Daemon::kClient, "relay_switch", {{"on", on}})};
  outcome.advice = on ? fmt::format(
                            "The relay is on, and this machine's address becomes public. Open UDP port {}, "
                            "then run: spindrift relay status --wait\n",
                            count_field(outcome.result, "port").value_or(kDefaultPort))
                      : "The relay is off, once the paths through it have ended.\n";
  for (const json& warning : list_field(outcome.result, "warnings"))
    outcome.advice += text_value(warning) + '\n';
  return outcome;
}

Outcome outcome_of(const CliInvocation& invocation, std::ostream& err) {
  if (std::optional<Outcome> outcome = run_network_command(invocation, err)) return *std::move(outcome);
  if (std::optional<Outcome> outcome = run_service_command(invocation)) return *std::move(outcome);
  switch (invocation.command) {
    case CliCommand::kStatus:
    case CliCommand::kRelayStatus:
      return status(invocation, err);
    case CliCommand::kPaths: {
      const json paths = ask(invocation, Daemon::kClient, "paths");
      return {paths, render_paths(paths)};
    }
    case CliCommand::kReload:
      return reload(invocation, err);
    case CliCommand::kRelayOn:
    case CliCommand::kRelayOff:
      return switch_relay(invocation, err);
    default:
      return versions(invocation, err);
  }
}

}  // namespace

json ask(const CliInvocation& invocation, Daemon daemon, const std::string& command, const json& arguments) {
  if (!invocation.socket.empty()) return ask_daemon(invocation.socket, command, arguments);
  const bool relay = daemon == Daemon::kRelay || daemon == Daemon::kRelayElseClient;
  try {
    return ask_daemon(socket_of(invocation.node.places, relay), command, arguments);
  } catch (const ControlFailure& failure) {
    const Places& places = invocation.node.places;
    std::error_code ignored;
    // A machine that is set up for the first kind must hear that it is down.
    const bool is_set_up =
        std::filesystem::exists(relay ? places.relay_config() : places.client_config(), ignored);
    if (daemon == Daemon::kClient || daemon == Daemon::kRelay || failure.kind() != Kind::kNotRunning ||
        is_set_up || !std::filesystem::exists(socket_of(places, !relay), ignored)) {
      throw;
    }
    return ask_daemon(socket_of(places, !relay), command, arguments);
  }
}

ExitCode run_command(const CliInvocation& invocation, std::ostream& out, std::ostream& err) {
  try {
    const Outcome outcome = outcome_of(invocation, err);
    if (out << (invocation.json ? render_json(outcome.result) : outcome.text) << std::flush) {
      err << outcome.advice;
      return ExitCode::kOk;
    }
    err << "spindrift: Cannot write the output. Check that its destination is open and has room.\n";
  } catch (const ControlFailure& failure) {
    err << "spindrift: " << failure.what() << '\n';
    return exit_code_of(failure.kind());
  } catch (const UserError& error) {
    err << "spindrift: " << displayable(error.what()) << '\n';
  }
  return ExitCode::kFailure;
}

}  // namespace spindrift
