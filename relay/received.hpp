#pragma once

#include "core/base/address.hpp"

namespace spindrift {

// A datagram that has come to the relay's port, where it lies.
struct Received {
  Endpoint from;
  MutableBytes bytes;
};

}  // namespace spindrift
