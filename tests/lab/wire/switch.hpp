#pragma once

#include <map>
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
  [[nodiscard]] Instant deadline() const { return slots_.empty() ? kNever : slots_.begin()->first; }
  [[nodiscard]] std::string counters_as_json() const;

 private:
  static constexpr std::size_t kMaxQueuedBytes = 256U << 20U;
  static constexpr int kMaxFramesPerTurn = 1024;

  static constexpr std::size_t kMaxSpareSlots = 64;
  using Tick = std::chrono::duration<std::int64_t, std::ratio<1, 10'000>>;

  // The frames that are due at one tick, in order of arrival, with their bytes end to end.
  struct Slot {
    struct Entry {
      std::uint8_t port;
      std::size_t packets;
      std::size_t size;
    };
    std::vector<Entry> entries;
    Bytes bytes;
  };
  using Slots = std::map<Instant, Slot>;

  void carry(const Frame& frame, Instant due);
  void enqueue(std::uint8_t port, ByteView bytes, std::size_t packets, Instant due);
  Slot& slot_at(Instant tick);
  void empty_slot(Slot& slot, bool late);

  std::array<Descriptor, kPorts> ports_;
  std::vector<std::array<Duration, kPorts>> delays_{kPorts};
  std::mt19937_64 random_;
  std::bernoulli_distribution loss_{0};
  Bytes scratch_ = Bytes(Frame::kMaxSize);
  Slots slots_;
  std::vector<Slots::node_type> spare_slots_;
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
