#pragma once

#include <chrono>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "client/control/failure.hpp"
#include "client/control/socket.hpp"

// The front ends' side of the control socket. Calls block, and share no state.
namespace spindrift {

inline constexpr std::chrono::milliseconds kControlTimeout{5000};

// The daemon's result, which is always an object. Pass its strings through displayable() before showing them.
// Throws ControlFailure.
nlohmann::json ask_daemon(const std::string& socket_path, const std::string& command,
                          std::chrono::milliseconds timeout = kControlTimeout);
// `arguments` is an object, whose fields go beside the command.
nlohmann::json ask_daemon(const std::string& socket_path, const std::string& command,
                          const nlohmann::json& arguments,
                          std::chrono::milliseconds timeout = kControlTimeout);
// The daemon gets copies of `descriptors`.
nlohmann::json ask_daemon(ControlSocket& socket, const std::string& command, const nlohmann::json& arguments,
                          std::span<const int> descriptors = {});

// The result in one line from the daemon. Throws ControlFailure.
nlohmann::json parse_control_reply(std::string_view line);

}  // namespace spindrift
