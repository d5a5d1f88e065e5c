#pragma once

#include <nlohmann/json.hpp>

#include "client/cli/commands.hpp"

namespace spindrift {

// What a command has to say. Its text is safe to print.
struct Outcome {
  nlohmann::json result;
  std::string text{};    // The result, for people.
  std::string advice{};  // What was done, and what to do next.
};

enum class Daemon : std::uint8_t { kClient, kRelay, kClientElseRelay, kRelayElseClient };

// Throws ControlFailure.
nlohmann::json ask(const CliInvocation& invocation, Daemon daemon, const std::string& command,
                   const nlohmann::json& arguments = nlohmann::json::object());

// Each returns nothing for a command of another group, and throws UserError.
std::optional<Outcome> run_network_command(const CliInvocation& invocation, std::ostream& err);
std::optional<Outcome> run_service_command(const CliInvocation& invocation);

}  // namespace spindrift
