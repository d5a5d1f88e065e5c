#pragma once

#include <atomic>

#include "core/base/drops.hpp"
#include "relay/port/dpdk/settings.hpp"
#include "relay/port/ether/neighbours.hpp"
#include "relay/port/port.hpp"

namespace spindrift::dpdk {

// One thread adds to it, and any may read it.
class Tally {
 public:
  void add(std::uint64_t count = 1) { value_.store(value() + count, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

struct alignas(64) QueueCounts {
  Tally received;  // These three are datagrams.
  Tally sent_in_place;
  Tally sent_copied;
  Tally bytes_received;  // These two are whole frames of any kind.
  Tally bytes_sent;
  std::array<Tally, kDropNames.size()> drops;
};

// The relay's port on a device that is polled, and that gives and takes Ethernet frames.
class PolledPort final : public Port {
 public:
  PolledPort(std::unique_ptr<Device> device, const Settings& settings, std::uint16_t port);

  [[nodiscard]] std::size_t queues() const override { return counts_.size(); }
  std::unique_ptr<PortQueue> open_queue(std::size_t index, EventLoop& loop,
                                        PortQueue::OnReceive on_receive) override;

  [[nodiscard]] const Device::Facts& facts() const { return device_->facts(); }
  [[nodiscard]] std::span<const QueueCounts> counts() const { return counts_; }
  [[nodiscard]] std::size_t neighbours() const { return neighbours_.size(); }

 private:
  class Queue;

  std::unique_ptr<Device> device_;
  Site site_;
  ether::Neighbours neighbours_;
  std::vector<QueueCounts> counts_;
};

}  // namespace spindrift::dpdk
