#include "client/control/client.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "client/control/fields.hpp"
#include "core/runtime/control_protocol.hpp"

namespace spindrift {
namespace {
using Kind = ControlFailure::Kind;
using nlohmann::json;

constexpr std::string_view kUpgrade = "Install the same release of both, then restart the daemon.";

[[noreturn]] void throw_bad_reply() {
  throw ControlFailure{Kind::kBadReply,
                       "The reply is not a Spindrift control message. Check that the socket is the daemon's "
                       "control_socket."};
}

[[noreturn]] void throw_refusal(const json& error) {
  const std::string code = text_field(error, "code");
  const std::string message = text_field(error, "message");
  if (code == "permission_denied") {
    throw ControlFailure{
        Kind::kPermissionDenied,
        message.empty() ? "Only operators may ask that. Run the command with sudo." : message};
  }
  if (code == "unsupported_version") {
    throw ControlFailure{Kind::kVersionMismatch,
                         fmt::format("The daemon does not speak this program's control version, {}. {}",
                                     kControlVersion, kUpgrade)};
  }
  throw ControlFailure{Kind::kRefused, "The daemon refused: " + (message.empty() ? code : message)};
}

}  // namespace

json parse_control_reply(std::string_view line) {
  // Copying and printing JSON recurse, so depth needs a bound.
  const auto limit_depth = [](int depth, json::parse_event_t, json&) {
    if (depth > kMaxControlNesting) throw_bad_reply();
    return true;
  };
  const json reply = json::parse(line, limit_depth, false);
  const auto version = count_field(reply, "version");
  if (!version) throw_bad_reply();
  if (*version != kControlVersion) {
    throw ControlFailure{Kind::kVersionMismatch,
                         fmt::format("The daemon speaks control version {} and this program version {}. {}",
                                     *version, kControlVersion, kUpgrade)};
  }
  if (field(reply, "error").is_object()) throw_refusal(field(reply, "error"));
  if (!field(reply, "result").is_object()) throw_bad_reply();
  return field(reply, "result");
}

json ask_daemon(const std::string& socket_path, const std::string& command,
                std::chrono::milliseconds timeout) {
  return ask_daemon(socket_path, command, json::object(), timeout);
}

json ask_daemon(const std::string& socket_path, const std::string& command, const json& arguments,
                std::chrono::milliseconds timeout) {
  ControlSocket socket{socket_path, timeout};
  return ask_daemon(socket, command, arguments);
}

json ask_daemon(ControlSocket& socket, const std::string& command, const json& arguments,
                std::span<const int> descriptors) {
  json request = arguments;
  request["version"] = kControlVersion;
  request["command"] = command;
  const std::string line = request.dump(-1, ' ', false, json::error_handler_t::replace);
  return parse_control_reply(socket.exchange(line, descriptors));
}

}  // namespace spindrift
