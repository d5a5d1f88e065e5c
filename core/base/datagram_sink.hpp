#pragma once

#include <algorithm>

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

// Hands `each` the datagrams of a run, in which they lie end to end and only the last may be shorter.
template <class Byte, class Handler>
void for_each_datagram(std::span<Byte> run, std::size_t datagram_size, Handler each) {
  do {
    const std::span<Byte> datagram = run.first(std::min(datagram_size, run.size()));
    run = run.subspan(datagram.size());
    each(datagram);
  } while (!run.empty());
}

}  // namespace spindrift
