#pragma once

#include <cstdint>

#include "core/runtime/file_descriptor.hpp"

// The firewall mark by which a kill switch tells the sockets that carry cells from all others.
namespace spindrift {

// For the whole process, and for sockets opened from now on. Zero, as at first, is no mark.
void set_overlay_mark(std::uint32_t mark);

// Without the privilege, the socket stays unmarked.
void mark_overlay_socket(const FileDescriptor& socket);

}  // namespace spindrift
