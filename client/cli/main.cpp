#include <CLI/CLI.hpp>
#include <iostream>

#include "client/cli/commands.hpp"
#include "client/control/fields.hpp"

namespace spindrift {
namespace {

constexpr const char* kExitCodes = R"(Exit codes:
  0  success
  1  failure
  2  wrong usage
  3  the daemon is unreachable
  4  permission denied)";

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "spindrift " SPINDRIFT_VERSION);
    app_.require_subcommand(0, 1);
    add_common_options(app_);
    add_client_commands();
    add_network_commands(group("network", "Found a network, invite others, and change its authorities"));
    add_relay_commands(group("relay", "Run a relay"));
    add_service_commands(group("service", "Publish this machine's servers under .anon names"));
    app_.footer(kExitCodes);
  }

  ExitCode run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? ExitCode::kOk : ExitCode::kUsage;
    }
    // Checked here so that a misspelt command is reported as such, and not as a missing one.
    if (!chosen_) {
      std::cerr << app_.help();
      return ExitCode::kUsage;
    }
    // A root that is given outright outranks a socket in the environment.
    const char* const socket = root_.empty() ? std::getenv("SPINDRIFT_SOCKET") : nullptr;
    if (invocation_.socket.empty() && socket != nullptr) invocation_.socket = socket;
    invocation_.node.places =
        root_.empty() ? Places::from_environment() : Places{std::filesystem::absolute(root_)};
    return run_command(invocation_, std::cout, std::cerr);
  }

 private:
  using Words = std::initializer_list<std::pair<const char*, const char*>>;

  static void option(CLI::App& app, const char* name, const char* type, std::string& value,
                     const char* help) {
    app.add_option(name, value, help)->type_name(type);
  }
  static void option(CLI::App& app, const char* name, const char* type, std::vector<std::string>& values,
                     const char* help) {
    app.add_option(name, values, std::string{help} + "; may be repeated")
        ->type_name(type)
        ->allow_extra_args(false);
  }

  void add_common_options(CLI::App& app) {
    option(app, "--socket", "PATH", invocation_.socket,
           "The daemon's control socket (default: $SPINDRIFT_SOCKET, then the one in its config)");
    option(app, "--root", "FOLDER", root_,
           "Keep etc/, var/ and run/ under this folder (default: $SPINDRIFT_ROOT, then /)");
    app.add_flag("--json", invocation_.json, "Print JSON, for programs");
  }

  CLI::App& group(const char* name, const char* summary) {
    CLI::App& app = *app_.add_subcommand(name, summary)->require_subcommand(0, 1);
    add_common_options(app);
    return app;
  }

  CLI::App& command(CLI::App& parent, const char* name, CliCommand which, const char* summary,
                    Words words = {}) {
    CLI::App& app = *parent.add_subcommand(name, summary);
    app.callback([this, which] {
      invocation_.command = which;
      chosen_ = true;
    });
    for (const auto& [word, help] : words) add_words(app, word, help)->required();
    add_common_options(app);
    return app;
  }

  // Taken as typed: CLI11 would split a value that is in brackets.
  CLI::Option* add_words(CLI::App& app, const char* name, const char* help) {
    const auto take = [this](const CLI::results_t& words) {
      invocation_.words.insert(invocation_.words.end(), words.begin(), words.end());
      return true;
    };
    return app.add_option(name, CLI::callback_t{take}, help);
  }
  CLI::Option* add_many_words(CLI::App& app, const char* name, const char* help) {
    return add_words(app, name, help)->expected(1, -1)->allow_extra_args();
  }

  void add_waiting(CLI::App& app) {
    app.add_flag("--wait", invocation_.wait,
                 "Wait until it is connected or listed, and its services are published");
    app.add_option("--timeout", invocation_.timeout_seconds, "How long to wait (default: 60)")
        ->type_name("SECONDS");
  }

  void add_file_options(CLI::App& app) {
    option(app, "--state-dir", "FOLDER", invocation_.node.state_dir,
           "Where the daemon keeps its keys and state");
    app.add_flag("--replace", invocation_.node.replace,
                 "Replace config files that differ, and keep copies of them");
  }

  void add_relay_options(CLI::App& app) {
    NodeChoices& node = invocation_.node;
    option(app, "--address", "IP[:PORT]", node.addresses,
           "Where others reach this machine (default: found out)");
    option(app, "--port", "PORT", node.port, "Its UDP port (default: 7337)");
    option(app, "--bandwidth", "MBIT", node.bandwidth, "The most that it sends, in Mbit/s");
    option(app, "--user", "NAME", node.user, "The user that the daemon becomes");
    option(app, "--etcd", "URL", node.etcd, "A member of the etcd cluster that holds an authority's records");
    option(app, "--etcd-ca", "FILE", node.etcd_ca, "The certificate that signed the members'");
    option(app, "--etcd-certificate", "FILE", node.etcd_certificate, "This machine's certificate for etcd");
    option(app, "--etcd-key", "FILE", node.etcd_key, "That certificate's key");
    add_file_options(app);
  }

  void add_client_commands() {
    CLI::App& join = command(app_, "join", CliCommand::kJoin, "Set this machine up as a client of a network",
                             {kInvitation});
    option(join, "--upstream", "IP", invocation_.node.upstream,
           "A resolver for ordinary names (default: the system's)");
    add_file_options(join);
    add_waiting(command(app_, "status", CliCommand::kStatus, "Show the daemon's state and counters"));
    command(app_, "paths", CliCommand::kPaths,
            "Draw the relays that a client's cells cross (operators only)");
    command(app_, "reload", CliCommand::kReload, "Have each running daemon read its config again");
    command(app_, "client-key", CliCommand::kClientKey,
            "Show the key by which a private service can admit this client",
            {{"NAME", "The service's .anon name"}});
    command(app_, "forget", CliCommand::kForget, "Trust a name anew, after its owner has changed keys",
            {{"NAME", "A .anon name"}});
    command(app_, "version", CliCommand::kVersion, "Show the versions of this program and of the daemon");
  }

  void add_network_commands(CLI::App& network) {
    add_relay_options(command(network, "init", CliCommand::kNetworkInit,
                              "Found a network, with this machine as its authority",
                              {{"NAME", "It never changes"}}));
    command(network, "invite", CliCommand::kNetworkInvite, "Print an invitation");
    add_words(command(network, "show", CliCommand::kNetworkShow,
                      "Print the network file, with its updates applied"),
              "INVITATION", "Show this one's network instead");
    CLI::App& propose = command(network, "propose", CliCommand::kNetworkPropose,
                                "Write an update, signed by this authority", {{"FILE", "The file to write"}});
    NetworkChanges& changes = invocation_.changes;
    option(propose, "--add", "ENTRY", changes.add, "An authority or front end, as `relay init` printed it");
    option(propose, "--retire", "ID", changes.retire, "An authority or front end, by id, key or address");
    propose.add_option("--puzzle-bits", changes.puzzle_bits, "A claim costs about 2^bits hashes");
    propose.add_option("--list-period", changes.list_period, "Seconds between relay lists");
    propose.add_option("--weight-cap", changes.weight_cap, "The most that a relay weighs, in Mbit/s");
    propose.add_option("--relays-per-address", changes.relays_per_address, "The most relays at one address");
    CLI::App& sign = command(network, "sign", CliCommand::kNetworkSign,
                             "Show an update, and add this authority's signature", {{"FILE", "The update"}});
    sign.add_flag("--yes", invocation_.confirmed, "Do not ask first");
    for (CLI::App* app : {&propose, &sign}) {
      app->add_flag("--abandon-signed-update", invocation_.abandon_signed_update,
                    "Sign in place of an earlier update, of which no copy may remain");
    }
    add_many_words(command(network, "apply", CliCommand::kNetworkApply, "Put an update in force"), "FILE",
                   "The update, or copies of it with different signatures")
        ->required();
  }

  void add_relay_commands(CLI::App& relay) {
    NodeChoices& node = invocation_.node;
    CLI::App& init =
        command(relay, "init", CliCommand::kRelayInit, "Set this machine up as a relay", {kInvitation});
    add_relay_options(init);
    option(init, "--quota", "GIGABYTES", node.quota, "The most that it sends and receives in a month");
    option(init, "--family", "NAME", node.family, "The same for all of your relays");
    init.add_flag("--port-mapping", node.port_mapping, "Ask the router to forward the port");
    init.add_flag("--authority", node.authority, "Become an authority, once an update adds this machine");
    option(init, "--front-end-of", "KEY_FILE", node.front_end_of,
           "Serve as the authority whose identity.key this is a copy of; needs --etcd");
    add_waiting(
        command(relay, "status", CliCommand::kRelayStatus, "Show whether the relay is listed, or why not"));
    command(relay, "on", CliCommand::kRelayOn, "Make this client a relay too");
    command(relay, "off", CliCommand::kRelayOff, "Stop relaying for others");
  }

  void add_service_commands(CLI::App& service) {
    ServiceChoices& choices = invocation_.service;
    CLI::App& add = command(service, "add", CliCommand::kServiceAdd, "Publish a service");
    add_many_words(add, "NAME_AND_PORTS",
                   "A .anon name, then each PORT[/tcp|/udp][=TARGET], such as 80=127.0.0.1:8080");
    add.add_flag("--unnamed", choices.unnamed, "Take no name: only a key name and addresses");
    option(add, "--label", "LABEL", choices.label,
           "What commands call an unnamed service (default: unnamed)");
    add.add_flag("--ping", choices.ping, "Answer ping");
    CLI::Option* closed = add.add_flag_callback(
        "--private", [&] { choices.is_private = true; }, "Admit only the clients that `service allow` names");
    add.add_flag_callback(
           "--public", [&] { choices.is_private = false; }, "Admit everyone again")
        ->excludes(closed);
    add.add_flag("--replace", invocation_.node.replace, "Change a service that exists");
    command(service, "list", CliCommand::kServiceList, "Show the services");
    command(service, "remove", CliCommand::kServiceRemove, "Stop a service, and keep its key", {kService})
        .add_flag("--delete-key", choices.delete_key, "Delete its key too, and so lose the name");
    command(service, "backup", CliCommand::kServiceBackup, "Save a service's key and settings",
            {kService, {"FILE", "The file to write, or -"}});
    CLI::App& restore = command(service, "restore", CliCommand::kServiceRestore,
                                "Publish a service from its backup", {{"FILE", "The backup, or -"}});
    option(restore, "--label", "LABEL", choices.label, "Another label for an unnamed service");
    command(service, "allow", CliCommand::kServiceAllow, "Admit a client, and from then on only named ones",
            {kService, kLabel, {"KEY", "What `spindrift client-key` printed there"}});
    command(service, "deny", CliCommand::kServiceDeny, "Stop admitting a client, and end its sessions",
            {kService, kLabel});
  }

  static constexpr std::pair kInvitation{"INVITATION",
                                         "An invitation, a file that holds one, or a network file"};
  static constexpr std::pair kService{"NAME", "The service's name, label or key name"};
  static constexpr std::pair kLabel{"LABEL", "What you call the client"};

  CLI::App app_{"Sets up Spindrift clients, services, relays and networks, and shows what they are doing.",
                "spindrift"};
  CliInvocation invocation_;
  std::string root_;
  bool chosen_ = false;
};

}  // namespace
}  // namespace spindrift

int main(int argc, char** argv) {
  try {
    return static_cast<int>(spindrift::CommandLine{}.run(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "spindrift: " << spindrift::displayable(error.what()) << '\n';
    return static_cast<int>(spindrift::ExitCode::kFailure);
  }
}
