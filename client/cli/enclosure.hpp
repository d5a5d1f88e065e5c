#pragma once

#include <filesystem>
#include <iosfwd>
#include <vector>

#include "core/base/address.hpp"
#include "core/runtime/file_descriptor.hpp"

// The steps of `spindrift run`, in their order. Each acts on the calling process, which must have one thread,
// and throws UserError.
namespace spindrift {

struct EnclosedUser {
  std::string name;
  std::string home;
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  std::vector<std::uint32_t> groups{};
};

// The user that root should become: the named one, else whoever ran sudo. Nothing to stay as it is.
std::optional<EnclosedUser> user_to_become(const std::string& name);

// New network and mount namespaces and, for anyone but root, a user namespace in which their ids stay.
void enter_namespaces();

struct EnclosureEnds {
  FileDescriptor tun;
  FileDescriptor dns_udp;
  FileDescriptor dns_tcp;
  FileDescriptor catcher;
  FileDescriptor lifeline_to_watch;
  FileDescriptor lifeline_to_hold;
  bool ipv6 = false;
};

inline constexpr std::string_view kEnclosedResolver = "127.0.83.1";

// Makes a TUN the way to everywhere.
EnclosureEnds build_network(const IpAddress& ipv4, const IpAddress& ipv6,
                            const std::optional<EnclosedUser>& user);

// Points the C library at kEnclosedResolver, and hides the sockets that lead to other resolvers or the
// daemon.
void cover_ways_out(const std::filesystem::path& control_socket);

// For good, so that nothing run later can undo the above.
void give_up_privileges(const std::optional<EnclosedUser>& user);

// Passes signals on to the program, and returns its exit code. If a signal ends it, the same ends this
// process.
int supervise(const std::vector<std::string>& program, const FileDescriptor& lifeline, std::ostream& err);

}  // namespace spindrift
