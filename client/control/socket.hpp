#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace spindrift {

inline constexpr std::size_t kMaxControlReply = std::size_t{4} << 20U;

struct SocketOwners {
  std::uint32_t server = 0;
  std::uint32_t caller = 0;
  std::uint32_t folder = 0;
  bool anyone_writes_folder = true;
};

// Anyone else could have put the socket there, to report a tunnel that does not exist.
constexpr bool is_trusted_server(const SocketOwners& owners) {
  return owners.server == 0 || owners.server == owners.caller ||
         (owners.server == owners.folder && !owners.anyone_writes_folder);
}

// Connects, checks who serves the socket, sends a line and returns the next, both without their newlines.
// The timeout covers it all. Throws ControlFailure.
std::string exchange_line(const std::string& socket_path, const std::string& line,
                          std::chrono::milliseconds timeout);

}  // namespace spindrift
