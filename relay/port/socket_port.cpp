#include "relay/port/socket_port.hpp"

#include <atomic>

#include "core/runtime/udp_socket.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMostGathered = 256;

class SocketQueue final : public PortQueue {
 public:
  SocketQueue(EventLoop& loop, BoundUdp socket, OnReceive on_receive)
      : on_receive_{std::move(on_receive)},
        socket_{loop, std::move(socket),
                [this](const Endpoint& from, MutableBytes run, std::size_t size) { gather(from, run, size); },
                [this] { hand_on(); }} {
    gathered_.reserve(kMostGathered);
  }

  void send(const Endpoint& to, ByteView datagram) override {
    add(sent_, datagram.size() + frame_overhead(to));
    socket_.pass_on(to, datagram);
  }
  [[nodiscard]] bool congested() const override { return socket_.congested(); }
  void flush() override { socket_.flush(); }
  [[nodiscard]] PortTraffic traffic() const override { return {sent_, received_}; }

 private:
  // There is one writer, so this needs no locked instruction.
  static void add(std::atomic<std::uint64_t>& total, std::size_t bytes) {
    total.store(total.load(std::memory_order_relaxed) + bytes, std::memory_order_relaxed);
  }

  void gather(const Endpoint& from, MutableBytes run, std::size_t size) {
    const std::size_t overhead = frame_overhead(from);
    for_each_datagram(run, size, [&](MutableBytes datagram) {
      add(received_, datagram.size() + overhead);
      gathered_.push_back({from, datagram});
      if (gathered_.size() == kMostGathered) hand_on();
    });
  }

  void hand_on() {
    if (!gathered_.empty()) on_receive_(gathered_);
    gathered_.clear();
  }

  OnReceive on_receive_;
  std::vector<Received> gathered_;
  std::atomic<std::uint64_t> sent_ = 0;
  std::atomic<std::uint64_t> received_ = 0;
  UdpSocket socket_;
};

class SocketPort final : public Port {
 public:
  SocketPort(std::uint16_t number, std::size_t queues) : sockets_{bind_udp({.port = number}, queues)} {}

  [[nodiscard]] std::size_t queues() const override { return sockets_.size(); }
  std::unique_ptr<PortQueue> open_queue(std::size_t index, EventLoop& loop,
                                        PortQueue::OnReceive on_receive) override {
    return std::make_unique<SocketQueue>(loop, std::move(sockets_.at(index)), std::move(on_receive));
  }

 private:
  std::vector<BoundUdp> sockets_;
};

}  // namespace

std::unique_ptr<Port> open_socket_port(std::uint16_t number, std::size_t queues) {
  return std::make_unique<SocketPort>(number, queues);
}

}  // namespace spindrift
