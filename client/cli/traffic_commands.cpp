#include <thread>

#include "client/cli/outcome.hpp"
#include "client/cli/phrases.hpp"
#include "client/cli/render.hpp"
#include "client/cli/ssh_guard.hpp"
#include "client/cli/steps.hpp"
#include "client/control/protection.hpp"
#include "core/base/text.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

bool is_idle(const json& status) {
  const std::string state = text_field(status, "state");
  return state == "off" || state == "unjoined";
}

// Returns the status that ended the wait.
json await(const CliInvocation& invocation, std::ostream& err,
           const std::function<std::optional<WaitProgress::Step>(const json&)>& step_of) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{invocation.timeout_seconds};
  for (WaitProgress progress{err};; std::this_thread::sleep_for(WaitProgress::kPause)) {
    json status = ask(invocation, Daemon::kClient, "status");
    const std::optional<WaitProgress::Step> step = step_of(status);
    if (!step || invocation.no_wait) return status;
    const auto now = std::chrono::steady_clock::now();
    progress.show(now, *step);
    if (now < deadline) continue;
    throw CodedError{ExitCode::kTimedOut,
                     fmt::format("gave up waiting after {} s; the daemon goes on trying. {} {}",
                                 invocation.timeout_seconds, step->hint, protection_text(status))};
  }
}

Outcome switched(json result, const json& status, const std::string& done) {
  const std::string warnings = warning_lines(result);
  for (const char* key : {"state", "protection", "exit"}) result[key] = field(status, key);
  return {result, "", warnings + join_present({done, protection_text(status)}, " ") + '\n'};
}

Outcome go_up(const CliInvocation& invocation, std::ostream& err) {
  guard_ssh(invocation, true);
  const json result = ask_to_change(invocation, "up");
  const json status = await(invocation, err, [](const json& now) {
    const auto step = step_to_connect(now);
    return step ? step : step_to_reach_exit(now);
  });
  return switched(result, status, step_to_connect(status) ? "Connecting." : "Connected.");
}

Outcome go_down(const CliInvocation& invocation, std::ostream& err) {
  guard_ssh(invocation, false);
  const json result = ask_to_change(invocation, "down");
  const json status = await(invocation, err, [](const json& now) -> std::optional<WaitProgress::Step> {
    if (is_idle(now)) return std::nullopt;
    return {{"Closing the sessions.", "`spindrift logs` may say why."}};
  });
  return switched(result, status, "");
}

Outcome set_exit(const CliInvocation& invocation, std::ostream& err) {
  guard_ssh(invocation, "exit", invocation.words.at(0));
  const json result = ask_to_change(invocation, "exit_set", {{"exit", invocation.words.at(0)}});
  const bool wants_exit = text_field(field(result, "exit"), "choice") != "off";
  const json status = await(invocation, err, [&](const json& now) -> std::optional<WaitProgress::Step> {
    if (!wants_exit || invocation.no_wait) return std::nullopt;
    if (is_idle(now)) throw UserError{"the choice is saved, but not in use. " + protection_text(now)};
    if (text_field(field(now, "exit"), "state") == "off")
      throw UserError{"someone else has turned the exit off again. " + protection_text(now)};
    return step_to_reach_exit(now);
  });
  const json& exit = field(status, "exit");
  const bool works = text_field(exit, "state") == "working";
  return switched(result, status,
                  works        ? fmt::format("The exit {} works.", text_field(exit, "name"))
                  : wants_exit ? "The choice is saved; `spindrift status` says when the exit works."
                               : "No exit is set.");
}

Outcome list_exits(const CliInvocation& invocation) {
  const json result = ask(invocation, Daemon::kClient, "exit_list");
  const std::string text = render_exits(result);
  return {result, text,
          text.empty() ? "No exit is listed. A volunteer makes one with `spindrift relay init --exit NAME`.\n"
                       : ""};
}

Outcome list_relays(const CliInvocation& invocation) {
  const json result = ask(invocation, Daemon::kClient, "relays");
  const std::string text = render_relays(result);
  return {result, text, text.empty() ? "No relay is known yet; `spindrift status` says why.\n" : ""};
}

Outcome renew_identity(const CliInvocation& invocation) {
  const json result = ask_to_change(invocation, "new_identity");
  return {
      result, "",
      fmt::format("Sessions closed: {}. New connections take new sessions and new outer relays.\n"
                  "This does not reset your guards, your services, your keys for private services, an exit\n"
                  "chosen by name, or what programs remember, such as cookies and log-ins.\n",
                  count_field(result, "sessions_closed").value_or(0))};
}

std::string setting_key(const CliInvocation& invocation) {
  std::string key = to_lower(invocation.words.at(0));
  std::ranges::replace(key, '-', '_');
  return key;
}

Outcome get_settings(const CliInvocation& invocation) {
  const json result = ask(invocation, Daemon::kClient, "get");
  if (invocation.words.empty()) return {result, render_settings(result)};
  const std::string key = setting_key(invocation);
  const json& settings = field(result, "settings");
  if (const json& setting = field(settings, key); setting.is_object())
    return {{{"settings", {{key, setting}}}}, text_field(setting, "value") + '\n'};
  std::vector<std::string> keys;
  for (const auto& [known, setting] : settings.items()) keys.push_back(known);
  throw UserError{fmt::format("there is no setting `{}`; use one of {}", key, join_present(keys, ", "))};
}

Outcome set_setting(const CliInvocation& invocation) {
  const std::string key = setting_key(invocation);
  guard_ssh(invocation, key, invocation.words.at(1));
  const json result = ask_to_change(invocation, "set", {{"key", key}, {"value", invocation.words.at(1)}});
  const std::string value = text_field(result, "value");
  Outcome outcome{result, "", warning_lines(result)};
  outcome.advice +=
      fmt::format("{} is now {}.\n", text_field(result, "key"), value.empty() ? "empty" : value);
  if (key == "exit" || key == "exit_for" || key == "lockdown")
    outcome.advice += protection_text(ask(invocation, Daemon::kClient, "status")) + '\n';
  return outcome;
}

}  // namespace

std::optional<Outcome> run_traffic_command(const CliInvocation& invocation, std::ostream& err) {
  switch (invocation.command) {
    case CliCommand::kUp:
      return go_up(invocation, err);
    case CliCommand::kDown:
      return go_down(invocation, err);
    case CliCommand::kExitSet:
      return set_exit(invocation, err);
    case CliCommand::kExitList:
      return list_exits(invocation);
    case CliCommand::kRelays:
      return list_relays(invocation);
    case CliCommand::kNewIdentity:
      return renew_identity(invocation);
    case CliCommand::kGet:
      return get_settings(invocation);
    case CliCommand::kSet:
      return set_setting(invocation);
    default:
      return std::nullopt;
  }
}

}  // namespace spindrift
