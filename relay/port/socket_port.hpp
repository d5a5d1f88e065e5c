#pragma once

#include "relay/port/port.hpp"

namespace spindrift {

// A port made of the kernel's sockets, one for each queue. If the number is taken, it is a UserError.
std::unique_ptr<Port> open_socket_port(std::uint16_t number, std::size_t queues);

}  // namespace spindrift
