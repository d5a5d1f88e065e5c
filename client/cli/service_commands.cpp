#include <fmt/core.h>

#include "client/cli/outcome.hpp"
#include "client/cli/phrases.hpp"
#include "client/control/fields.hpp"
#include "client/setup/files.hpp"
#include "client/tokens/token.hpp"
#include "core/base/user_error.hpp"
#include "core/records/names.hpp"

namespace spindrift {
namespace {
using nlohmann::json;

std::string service_row(std::string_view label, const std::string& value) {
  return value.empty() ? "" : fmt::format("  {:<11}{}\n", label, value);
}

std::string admits_text(const json& service) {
  if (!flag_field(service, "private").value_or(false)) return "everyone";
  std::vector<std::string> labels;
  for (const json& client : list_field(service, "clients")) labels.push_back(text_field(client, "label"));
  return labels.empty() ? "nobody yet; see `spindrift service allow`" : "only " + join_present(labels, ", ");
}

std::string render_service(const json& service) {
  std::vector<std::string> ports;
  for (const json& port : list_field(service, "ports")) ports.push_back(text_value(port));
  if (flag_field(service, "ping").value_or(false)) ports.emplace_back("ping");
  return text_field(service, "id") +
         (flag_field(service, "in_config").value_or(false) ? " (in the config)\n" : "\n") +
         service_row("State",
                     join_present({text_field(service, "state"), text_field(service, "detail")}, ": ")) +
         service_row("Key name", text_field(service, "key_name")) +
         service_row("Addresses",
                     join_present({text_field(service, "ipv4"), text_field(service, "ipv6")}, ", ")) +
         service_row("Ports", join_present(ports, ", ")) + service_row("Admits", admits_text(service));
}

Outcome change(const CliInvocation& invocation, const std::string& command, const json& arguments) {
  const json result = ask(invocation, Daemon::kClient, command, arguments);
  return {result, render_service(field(result, "service")),
          flag_field(result, "changed").value_or(true) ? "" : "It was so already; nothing changed.\n"};
}

Outcome change_clients(const CliInvocation& invocation, const std::string& command, const json& arguments) {
  Outcome outcome = change(invocation, command, arguments);
  if (flag_field(outcome.result, "changed").value_or(true)) {
    outcome.advice += fmt::format(
        "An earlier backup is now stale: restoring it would undo this. Make a new one:\n"
        "  spindrift service backup {} FILE\n",
        text_field(field(outcome.result, "service"), "id"));
  }
  return outcome;
}

Outcome add(const CliInvocation& invocation) {
  const ServiceChoices& choices = invocation.service;
  std::vector<std::string> ports = invocation.words;
  json request{{"ping", choices.ping}, {"replace", invocation.node.replace}};
  if (!choices.unnamed) {
    if (ports.empty()) throw UserError{"give the service's name, such as www.example.anon, or --unnamed"};
    request["name"] = ports.front();
    ports.erase(ports.begin());
  }
  request["ports"] = ports;
  if (!choices.label.empty()) request["label"] = choices.label;
  if (choices.is_private) request["private"] = *choices.is_private;
  Outcome outcome = change(invocation, "service_add", request);
  outcome.advice += fmt::format(
      "`spindrift status --wait` returns once it is published. Its key cannot be made again, so keep a "
      "copy:\n"
      "  spindrift service backup {} FILE\n",
      text_field(field(outcome.result, "service"), "id"));
  return outcome;
}

Outcome list(const CliInvocation& invocation) {
  Outcome outcome{ask(invocation, Daemon::kClient, "service_list")};
  for (const json& service : list_field(outcome.result, "services")) outcome.text += render_service(service);
  if (outcome.text.empty())
    outcome.advice = "There are no services. Add one with: spindrift service add NAME PORT\n";
  return outcome;
}

Outcome remove(const CliInvocation& invocation) {
  const bool delete_key = invocation.service.delete_key;
  const json result = ask(invocation, Daemon::kClient, "service_remove",
                          {{"service", invocation.words.at(0)}, {"delete_key", delete_key}});
  return {result, "",
          delete_key ? fmt::format("Removed {} and its key.\n", text_field(result, "id"))
                     : fmt::format("Removed {}. Its key stays in {}, so it can be added again.\n",
                                   text_field(result, "id"), text_field(result, "key_file"))};
}

Outcome back_up(const CliInvocation& invocation) {
  const std::string& file = invocation.words.at(1);
  json result = ask(invocation, Daemon::kClient, "service_backup", {{"service", invocation.words.at(0)}});
  const std::string text = "# A Spindrift service, with its secret key. See `spindrift service restore`.\n" +
                           text_field(result, "backup") + '\n';
  if (file == "-") return {result, text};
  create_text(file, text, Readers::kOwner);
  result.erase("backup");
  return {result, "",
          fmt::format("Wrote {}. Whoever has it can pose as the service, so keep it secret.\n",
                      displayable(file))};
}

Outcome restore(const CliInvocation& invocation) {
  // Only the token is sent, whatever an editor has made of the file.
  const std::string backup =
      to_token(TokenKind::kBackup, from_token(TokenKind::kBackup, read_text(invocation.words.at(0))));
  json request{{"backup", backup}};
  if (!invocation.service.label.empty()) request["label"] = invocation.service.label;
  Outcome outcome = change(invocation, "service_restore", request);
  outcome.advice += "Remove the service from any other machine that still runs it.\n";
  return outcome;
}

Outcome client_key(const CliInvocation& invocation) {
  const json result = ask(invocation, Daemon::kClient, "client_key", {{"name", invocation.words.at(0)}});
  const std::string name = text_field(result, "name");
  return {result, text_field(result, "key") + '\n',
          fmt::format(
              "This is no secret, and fits only this service. Its owner admits you with:\n"
              "  spindrift service allow {} LABEL KEY\n{}",
              name,
              key_in_name(name) ? "If the service has a name, ask for the key by that name instead.\n" : "")};
}

Outcome forget(const CliInvocation& invocation) {
  const json result = ask(invocation, Daemon::kClient, "forget", {{"name", invocation.words.at(0)}});
  return {result, "",
          text_field(result, "name") +
              (flag_field(result, "was_pinned").value_or(false)
                   ? " is forgotten. The key that it has at the next visit will be trusted.\n"
                   : " was not pinned; nothing changed.\n")};
}

}  // namespace

std::optional<Outcome> run_service_command(const CliInvocation& invocation) {
  const std::vector<std::string>& words = invocation.words;
  switch (invocation.command) {
    case CliCommand::kServiceAdd:
      return add(invocation);
    case CliCommand::kServiceList:
      return list(invocation);
    case CliCommand::kServiceRemove:
      return remove(invocation);
    case CliCommand::kServiceBackup:
      return back_up(invocation);
    case CliCommand::kServiceRestore:
      return restore(invocation);
    case CliCommand::kServiceAllow:
      return change_clients(invocation, "service_allow",
                            {{"service", words.at(0)}, {"label", words.at(1)}, {"key", words.at(2)}});
    case CliCommand::kServiceDeny:
      return change_clients(invocation, "service_deny", {{"service", words.at(0)}, {"label", words.at(1)}});
    case CliCommand::kClientKey:
      return client_key(invocation);
    case CliCommand::kForget:
      return forget(invocation);
    default:
      return std::nullopt;
  }
}

}  // namespace spindrift
