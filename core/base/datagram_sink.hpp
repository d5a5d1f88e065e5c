#pragma once

#include "core/base/address.hpp"

namespace spindrift {

// Where the protocol leaves datagrams: a socket in the daemons, a virtual link in the simulator.
class DatagramSink {
 public:
  virtual ~DatagramSink() = default;
  // Copies the datagram. It never calls back into the protocol, and may drop what it cannot hold.
  virtual void send(const Endpoint& to, ByteView datagram) = 0;
  // True while the way out is blocked, so that more datagrams would only wait or be dropped.
  [[nodiscard]] virtual bool congested() const { return false; }
};

}  // namespace spindrift
