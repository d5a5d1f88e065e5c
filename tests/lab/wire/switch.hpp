#pragma once

#include <random>
#include <string>

#include "core/base/time.hpp"
#include "tests/lab/wire/frame.hpp"
#include "tests/lab/wire/tap.hpp"

namespace spindrift::wire {

// Carries frames between TAP devices, with a fixed delay for each pair and independent loss for each packet.
class Switch {
 public:
  static constexpr std::size_t kPorts = 256;

  explicit Switch(std::uint64_t seed) : random_{seed} {}

  // Makes the device "portN", and returns the descriptor to watch.
  int add_port(std::uint8_t port);
  void set_delay(std::uint8_t one, std::uint8_t other, Duration delay);
  void set_loss(double probability) { loss_ = std::bernoulli_distribution{probability}; }

  // Takes in a bounded number of the frames that wait at a port.
  void receive(std::uint8_t port, Instant now);
  void deliver(Instant now);
  [[nodiscard]] Instant deadline() const { return queue_.empty() ? kNever : queue_.front().due; }
  [[nodiscard]] std::string counters_as_json() const;

 private:
  static constexpr std::size_t kMaxQueuedBytes = 256U << 20U;
  static constexpr int kMaxFramesPerTurn = 1024;

  struct Queued {
    Instant due;
    std::uint64_t serial;  // Keeps frames that are due together in order.
    std::uint8_t port;
    std::size_t packets;
    Bytes bytes;
  };
  static bool later(const Queued& one, const Queued& other);

  void carry(const Frame& frame, Instant due);
  void enqueue(std::uint8_t port, Bytes bytes, std::size_t packets, Instant due);

  std::array<Descriptor, kPorts> ports_;
  std::vector<std::array<Duration, kPorts>> delays_{kPorts};
  std::mt19937_64 random_;
  std::bernoulli_distribution loss_{0};
  Bytes scratch_ = Bytes(Frame::kMaxSize);
  std::vector<Queued> queue_;  // A heap, earliest first.
  std::size_t queued_bytes_ = 0;
  std::uint64_t frames_ = 0;

  // In packets, as a physical wire would count them.
  std::uint64_t delivered_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t overflow_ = 0;
  std::uint64_t undeliverable_ = 0;
  std::uint64_t late_ = 0;
};

}  // namespace spindrift::wire
