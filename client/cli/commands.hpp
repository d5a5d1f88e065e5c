#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "client/setup/config_texts.hpp"
#include "client/setup/network_changes.hpp"

namespace spindrift {

enum class ExitCode : std::uint8_t {
  kOk = 0,
  kFailure = 1,
  kUsage = 2,
  kUnreachable = 3,
  kPermissionDenied = 4
};

enum class CliCommand : std::uint8_t {
  kStatus,
  kPaths,
  kVersion,
  kReload,
  kJoin,
  kClientKey,
  kForget,
  kNetworkInit,
  kNetworkInvite,
  kNetworkShow,
  kNetworkPropose,
  kNetworkSign,
  kNetworkApply,
  kRelayInit,
  kRelayStatus,
  kRelayOn,
  kRelayOff,
  kServiceAdd,
  kServiceList,
  kServiceRemove,
  kServiceBackup,
  kServiceRestore,
  kServiceAllow,
  kServiceDeny,
};

struct ServiceChoices {
  bool unnamed = false;
  std::string label{};
  bool ping = false;
  std::optional<bool> is_private{};
  bool delete_key = false;
};

struct CliInvocation {
  CliCommand command = CliCommand::kStatus;
  std::string socket;  // Empty for the one that this machine's config names.
  bool json = false;
  std::vector<std::string> words{};  // The command's arguments, as many as it needs.
  NodeChoices node{};
  ServiceChoices service{};
  NetworkChanges changes{};
  bool confirmed = false;
  bool abandon_signed_update = false;
  bool wait = false;
  unsigned timeout_seconds = 60;
};

// Data goes to `out` and messages to `err`.
ExitCode run_command(const CliInvocation& invocation, std::ostream& out, std::ostream& err);

}  // namespace spindrift
