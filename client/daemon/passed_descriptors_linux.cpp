#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "client/daemon/passed_descriptors.hpp"
#include "core/base/user_error.hpp"

namespace spindrift {
namespace {

int socket_option(const FileDescriptor& socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

FileDescriptor accepted_if(bool fits, FileDescriptor passed, const std::string& kind) {
  if (fits && fcntl(passed.get(), F_SETFL, O_NONBLOCK) == 0) return passed;
  throw UserError{"one of the descriptors is not " + kind +
                  "; use `spindrift run` from the daemon's release"};
}

}  // namespace

FileDescriptor as_tcp_listener(FileDescriptor passed) {
  const int family = socket_option(passed, SO_DOMAIN);
  const bool fits = (family == AF_INET || family == AF_INET6) &&
                    socket_option(passed, SO_PROTOCOL) == IPPROTO_TCP &&
                    socket_option(passed, SO_ACCEPTCONN) == 1;
  return accepted_if(fits, std::move(passed), "a TCP listener");
}

FileDescriptor as_pipe_to_read(FileDescriptor passed) {
  struct stat status {};
  const bool fits = fstat(passed.get(), &status) == 0 && S_ISFIFO(status.st_mode) &&
                    (fcntl(passed.get(), F_GETFL) & (O_ACCMODE | O_PATH)) == O_RDONLY;
  return accepted_if(fits, std::move(passed), "the reading end of a pipe");
}

}  // namespace spindrift
