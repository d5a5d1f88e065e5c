#pragma once

#include "core/runtime/file_descriptor.hpp"

// Each returns the descriptor, made non-blocking, or throws UserError if it is of another kind.
namespace spindrift {

FileDescriptor as_tcp_listener(FileDescriptor passed);
FileDescriptor as_pipe_to_read(FileDescriptor passed);

}  // namespace spindrift
