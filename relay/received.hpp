#pragma once

#include "core/base/address.hpp"

namespace spindrift {

// A datagram that has come to the relay's port, where it lies.
struct Received {
  Endpoint from;
  MutableBytes bytes;
};

// The bytes that Ethernet, IP and UDP add to a datagram.
inline std::size_t frame_overhead(const Endpoint& peer) { return 14 + (peer.address.is_v4() ? 20 : 40) + 8; }

}  // namespace spindrift
