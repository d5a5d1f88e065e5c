#include <ostream>
#include <thread>

#include "client/cli/cleanup.hpp"
#include "client/cli/config_check.hpp"
#include "client/cli/outcome.hpp"
#include "client/cli/phrases.hpp"
#include "client/control/redact.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

Daemon daemon_in_question(const CliInvocation& invocation) {
  return invocation.of_relay ? Daemon::kRelay : Daemon::kClientElseRelay;
}

Outcome verdict_on(const std::vector<Check>& checks) {
  Outcome outcome{{{"checks", json::array()}}};
  for (const Check& check : checks) {
    outcome.result["checks"].push_back({{"id", check.id},
                                        {"title", check.title},
                                        {"verdict", name_of(check.verdict)},
                                        {"detail", check.detail},
                                        {"remedy", check.remedy}});
    const std::string line = fmt::format("{:<9}{:<13}{}", name_of(check.verdict), check.title, check.detail);
    outcome.text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    if (!check.remedy.empty()) outcome.text += fmt::format("{:<22}{}\n", "", check.remedy);
  }
  const auto problems = std::ranges::count(checks, Check::Verdict::kProblem, &Check::verdict);
  outcome.result["problems"] = problems;
  outcome.advice = problems == 0 ? "No problem found.\n" : fmt::format("Problems found: {}.\n", problems);
  if (problems > 0) outcome.code = ExitCode::kProblemsFound;
  return outcome;
}

Observations observe_all(const CliInvocation& invocation) {
  Observations seen = observe(socket_for(invocation, daemon_in_question(invocation)));
  seen.kill_switch = kill_switch_in_kernel();
  return seen;
}

Outcome check_configs(const CliInvocation& invocation) {
  if (!invocation.words.empty()) return verdict_on(check_config(invocation.words[0], invocation.of_relay));
  const Places& places = invocation.node.places;
  std::vector<Check> checks;
  std::error_code unknown;
  for (const bool relay : {false, true}) {
    const std::filesystem::path file = relay ? places.relay_config() : places.client_config();
    if ((invocation.of_relay && !relay) || (!std::filesystem::exists(file, unknown) && !unknown)) continue;
    std::ranges::copy(check_config(file, relay), std::back_inserter(checks));
  }
  if (!invocation.of_relay && !std::filesystem::exists(places.client_config(), unknown) &&
      std::filesystem::exists(places.state_dir("spindrift"), unknown))
    std::ranges::copy(check_default_client(places), std::back_inserter(checks));
  if (!checks.empty()) return verdict_on(checks);
  throw UserError{fmt::format(
      "there is no config in {}; give the file, or make one with `spindrift join` or `spindrift relay init`",
      places.client_config().parent_path().string())};
}

std::string log_text(const json& excerpt) {
  std::string text;
  for (const json& line : list_field(excerpt, "lines")) text += text_value(line) + '\n';
  return text;
}

[[noreturn]] void follow_log(const CliInvocation& invocation, json excerpt, std::ostream& out,
                             std::ostream& err) {
  for (json position;; std::this_thread::sleep_for(300ms)) {
    try {
      if (!position.is_null()) excerpt = ask(invocation, daemon_in_question(invocation), "logs", position);
    } catch (const ControlFailure& failure) {
      if (!failure.is_silence()) throw;
      if (!std::exchange(excerpt, nullptr).is_null()) err << "The daemon does not answer; waiting for it.\n";
      continue;
    }
    if (const auto missed = count_field(excerpt, "missed"); missed > 0 && !position.is_null())
      err << *missed << " lines went by too fast to be shown.\n";
    if (!list_field(excerpt, "lines").empty())
      print(out, invocation.json ? render_json(excerpt, true) : log_text(excerpt));
    position = {{"after", field(excerpt, "cursor")}, {"instance", field(excerpt, "instance")}};
  }
}

Outcome show_log(const CliInvocation& invocation, std::ostream& out, std::ostream& err) {
  const json excerpt = ask(invocation, daemon_in_question(invocation), "logs");
  if (invocation.follow) follow_log(invocation, excerpt, out, err);
  return {excerpt, log_text(excerpt)};
}

Outcome make_report(const CliInvocation& invocation) {
  const Observations seen = observe_all(invocation);
  const auto if_given = [&](const std::string& command, std::string_view part) {
    try {
      return field(ask(invocation, daemon_in_question(invocation), command), part);
    } catch (const ControlFailure&) {
      return json{};  // The checks say why.
    }
  };
  json report = redacted({{"cli_version", SPINDRIFT_VERSION},
                          {"checks", verdict_on(diagnose(seen)).result["checks"]},
                          {"status", seen.status},
                          {"settings", if_given("get", "settings")},
                          {"log", if_given("logs", "lines")}});
  return {report, render_json(report),
          "Nothing was sent. Addresses, names, keys and paths are hidden, but times and counts are not: read "
          "it before you share it.\n"};
}

}  // namespace

std::optional<Outcome> run_care_command(const CliInvocation& invocation, std::ostream& out,
                                        std::ostream& err) {
  switch (invocation.command) {
    case CliCommand::kDoctor:
      return verdict_on(diagnose(observe_all(invocation)));
    case CliCommand::kConfigCheck:
      return check_configs(invocation);
    case CliCommand::kLogs:
      return show_log(invocation, out, err);
    case CliCommand::kReport:
      return make_report(invocation);
    case CliCommand::kCleanup:
      return clean_up(invocation);
    default:
      return std::nullopt;
  }
}

}  // namespace spindrift
