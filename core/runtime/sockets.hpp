#pragma once

#include "core/base/address.hpp"
#include "core/runtime/file_descriptor.hpp"

// The socket calls of a port proxy. None of them blocks.
namespace spindrift {

struct Transfer {
  enum class Result : std::uint8_t { kDone, kWouldBlock, kFailed };
  Result result = Result::kDone;
  std::size_t size = 0;
};

// On a free port of both IP versions, for what arrives over this interface and no other. Throws UserError.
FileDescriptor listen_on_interface(const std::string& interface, Protocol protocol);
std::uint16_t local_port(const FileDescriptor& socket);

// An empty descriptor if none is waiting, or none can be had.
FileDescriptor accept_from(const FileDescriptor& listener, Endpoint& peer);
// Empty on failure, and when the process is so short of descriptors that it needs the rest for its own files.
FileDescriptor connect_to(const Endpoint& target, Protocol protocol);

// On a stream, a size of 0 is the end.
Transfer receive(const FileDescriptor& socket, MutableBytes buffer, Endpoint* from = nullptr);
Transfer transmit(const FileDescriptor& socket, ByteView bytes);
// From a listener. A datagram that finds no room is lost.
void transmit_to(const FileDescriptor& listener, ByteView datagram, const Endpoint& to);
// Whether a connection that has become writable was accepted.
bool is_connected(const FileDescriptor& socket);
void end_output(const FileDescriptor& socket);
// Closing then tells the peer that the stream was cut off, not that it is complete.
void reset_on_close(const FileDescriptor& socket);

}  // namespace spindrift
