#include "core/runtime/socket_mark.hpp"

#include <sys/socket.h>

#include <atomic>

namespace spindrift {
namespace {

std::atomic<std::uint32_t>& overlay_mark() {
  static std::atomic<std::uint32_t> mark{0};
  return mark;
}

}  // namespace

void set_overlay_mark(std::uint32_t mark) { overlay_mark() = mark; }

void mark_overlay_socket(const FileDescriptor& socket) {
  const std::uint32_t mark = overlay_mark();
  if (mark != 0) setsockopt(socket.get(), SOL_SOCKET, SO_MARK, &mark, sizeof mark);
}

}  // namespace spindrift
