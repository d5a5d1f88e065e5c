#pragma once

#include "core/runtime/udp_socket.hpp"
#include "relay/received.hpp"

namespace spindrift {

// In bytes, with Ethernet, IP and UDP headers.
struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;

  [[nodiscard]] std::uint64_t total() const { return sent + received; }
  Traffic operator+(const Traffic& other) const { return {sent + other.sent, received + other.received}; }
};

// A socket that counts what passes through it as the machine's interface would.
class MeteredSocket final : public DatagramSink {
 public:
  MeteredSocket(EventLoop& loop, std::uint16_t port, UdpSocket::OnReceive on_receive)
      : socket_{loop,
                {.port = port},
                [this, on_receive = std::move(on_receive)](const Endpoint& from, MutableBytes run,
                                                           std::size_t size) {
                  const std::size_t datagrams = std::max<std::size_t>(1, (run.size() + size - 1) / size);
                  traffic_.received += run.size() + datagrams * frame_overhead(from);
                  on_receive(from, run, size);
                }} {}

  void send(const Endpoint& to, ByteView datagram) override {
    traffic_.sent += datagram.size() + frame_overhead(to);
    socket_.send(to, datagram);
  }
  [[nodiscard]] bool congested() const override { return socket_.congested(); }
  void flush() { socket_.flush(); }
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }

 private:
  Traffic traffic_;
  UdpSocket socket_;
};

}  // namespace spindrift
