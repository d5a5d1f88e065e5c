#include <CLI/CLI.hpp>
#include <iostream>

#include "client/cli/commands.hpp"
#include "client/control/client.hpp"

namespace spindrift {
namespace {

constexpr const char* kExitCodes = R"(Exit codes:
  0  success
  1  failure
  2  wrong usage
  3  the daemon is unreachable
  4  permission denied)";

void add_options(CLI::App& app, CliInvocation& invocation) {
  app.add_option("--socket", invocation.socket,
                 "The daemon's control socket (default: $SPINDRIFT_SOCKET, then /run/spindrift/control.sock)")
      ->type_name("PATH");
  app.add_flag("--json", invocation.json, "Print JSON, for programs");
}

ExitCode run(int argc, char** argv) {
  CliInvocation invocation{.socket = default_control_socket()};
  CLI::App app{"Shows what a Spindrift client or relay is doing.", "spindrift"};
  app.footer(kExitCodes);
  app.set_version_flag("--version", "spindrift " SPINDRIFT_VERSION);
  app.require_subcommand(0, 1);
  add_options(app, invocation);
  const auto add_command = [&](const char* name, CliCommand command, const char* summary) {
    CLI::App* subcommand = app.add_subcommand(name, summary);
    subcommand->callback([&invocation, command] { invocation.command = command; });
    add_options(*subcommand, invocation);
  };
  add_command("status", CliCommand::kStatus, "Show the daemon's state and counters");
  add_command("paths", CliCommand::kPaths, "Draw the relays that a client's cells cross (operators only)");
  add_command("version", CliCommand::kVersion, "Show the versions of this program and of the daemon");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kOk : ExitCode::kUsage;
  }
  // Checked here so that a misspelt command is reported as such, and not as a missing one.
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return ExitCode::kUsage;
  }
  return run_command(invocation, std::cout, std::cerr);
}

}  // namespace
}  // namespace spindrift

int main(int argc, char** argv) {
  try {
    return static_cast<int>(spindrift::run(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "spindrift: " << error.what() << '\n';
    return static_cast<int>(spindrift::ExitCode::kFailure);
  }
}
