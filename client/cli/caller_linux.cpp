#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "client/cli/caller.hpp"
#include "client/control/machine.hpp"

namespace spindrift {
namespace {

constexpr int kMostAncestors = 32;

std::string ssh_connection_of(pid_t process) {
  constexpr std::string_view kName = "SSH_CONNECTION=";
  std::ifstream variables{fmt::format("/proc/{}/environ", process)};
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable.starts_with(kName)) return variable.substr(kName.size());
  }
  return "";
}

pid_t parent_of(pid_t process) {
  std::ifstream status{fmt::format("/proc/{}/status", process)};
  pid_t parent = 0;
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) std::istringstream{line.substr(5)} >> parent;
  }
  return parent;
}

// sudo and su drop the variable, but the shell that ran them still has it.
std::string ssh_connection() {
  if (const char* const own = std::getenv("SSH_CONNECTION")) return own;
  pid_t process = getppid();
  for (int i = 0; i < kMostAncestors && process > 1; ++i, process = parent_of(process)) {
    if (std::string found = ssh_connection_of(process); !found.empty()) return found;
  }
  return "";
}

std::optional<IpAddress> without_zone(const std::string& text) {
  return IpAddress::parse(text.substr(0, text.find('%')));
}

}  // namespace

bool caller_is_root() { return geteuid() == 0; }

bool output_is_terminal() {
  const char* const kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) == 1 && kind != nullptr && std::string_view{kind} != "dumb";
}

std::optional<IpAddress> ssh_peer() {
  std::string peer;
  std::string peer_port;
  std::string server;
  std::istringstream{ssh_connection()} >> peer >> peer_port >> server;
  const std::optional<IpAddress> own = without_zone(server);
  // A session that ends in another network namespace is out of the kill switch's reach.
  return own && !interface_with(*own).empty() ? without_zone(peer) : std::nullopt;
}

}  // namespace spindrift
