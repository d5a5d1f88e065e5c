#pragma once

#include "core/base/address.hpp"
#include "core/runtime/file_descriptor.hpp"

// The socket calls of proxies and exits. None of them blocks.
namespace spindrift {

struct Transfer {
  enum class Result : std::uint8_t { kDone, kWouldBlock, kFailed };
  Result result = Result::kDone;
  std::size_t size = 0;
};

// On a free port of both IP versions, for what arrives over this interface and no other. Throws UserError.
FileDescriptor listen_on_interface(const std::string& interface, Protocol protocol);
// For TCP. Throws UserError, whose text is the cause alone.
FileDescriptor listen_at(const Endpoint& endpoint);
std::uint16_t local_port(const FileDescriptor& socket);

// An empty descriptor if none is waiting, or none can be had.
FileDescriptor accept_from(const FileDescriptor& listener, Endpoint& peer);
// Empty on failure, and when the process is so short of descriptors that it needs the rest for its own files.
FileDescriptor connect_to(const Endpoint& target, Protocol protocol);

enum class ConnectError : std::uint8_t {
  kNone,
  kRefused,
  kUnreachable,
  kProhibited,
  kTimedOut,
  kNoResources
};
// The same for TCP, with the cause of a failure that shows at once.
FileDescriptor connect_from(const std::optional<IpAddress>& source, const Endpoint& target,
                            ConnectError& error);
// Of a connection that has become writable.
ConnectError connect_error(const FileDescriptor& socket);
// Whether the process needs its remaining descriptors for its own files, now that it has this one.
bool is_among_the_last(const FileDescriptor& socket);

// On a stream, a size of 0 is the end.
Transfer receive(const FileDescriptor& socket, MutableBytes buffer, Endpoint* from = nullptr);
Transfer transmit(const FileDescriptor& socket, ByteView bytes);
// From a listener. A datagram that finds no room is lost.
void transmit_to(const FileDescriptor& listener, ByteView datagram, const Endpoint& to);
// Whether a connection that has become writable was accepted.
bool is_connected(const FileDescriptor& socket);
// So that a connection whose peer has vanished ends some day.
void probe_when_idle(const FileDescriptor& socket);
// Keeps the kernel from taking megabytes for a peer that does not read.
void limit_unsent(const FileDescriptor& socket);
void end_output(const FileDescriptor& socket);
// Closing then tells the peer that the stream was cut off, not that it is complete.
void reset_on_close(const FileDescriptor& socket);
// Undoes that.
void finish_on_close(const FileDescriptor& socket);

}  // namespace spindrift
