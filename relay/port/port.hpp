#pragma once

#include <functional>
#include <memory>

#include "core/base/datagram_sink.hpp"
#include "core/runtime/event_loop.hpp"
#include "relay/received.hpp"

// The relay's public UDP port, behind which stand either the kernel's sockets or DPDK.
namespace spindrift {

// In bytes, with Ethernet, IP and UDP headers.
struct PortTraffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

// One thread's share of the port. Any queue can send to anyone, and one sender's datagrams come by one queue.
class PortQueue : public DatagramSink {
 public:
  // The datagrams may be worked on in place, and last until the call returns. One that is given whole to
  // send() meanwhile may leave from where it lies, so it must not be touched again.
  using OnReceive = std::function<void(std::span<const Received> datagrams)>;

  // Sends what is queued. The owner calls it at the end of every turn of the loop.
  virtual void flush() = 0;
  // Any thread may ask.
  [[nodiscard]] virtual PortTraffic traffic() const = 0;
};

// It is made while the process has its privileges, with a fixed number of queues, and must outlive them.
class Port {
 public:
  virtual ~Port() = default;

  [[nodiscard]] virtual std::size_t queues() const = 0;
  // Once for each index, on the thread that runs the loop and will use the queue. It needs no privileges. A
  // back end that polls keeps the loop turning.
  virtual std::unique_ptr<PortQueue> open_queue(std::size_t index, EventLoop& loop,
                                                PortQueue::OnReceive on_receive) = 0;
};

}  // namespace spindrift
