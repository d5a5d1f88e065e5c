// The forwarder behind DPDK's ring device on one thread, beside the same forwarder on cells in memory. Prints
// its figures as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "relay/forwarder.hpp"
#include "relay/port/dpdk/polled_port.hpp"
#include "relay/port/ether/discovery.hpp"
#include "tests/bench/relay_traffic.hpp"

namespace spindrift {
namespace {
using dpdk::DeviceQueue;
using dpdk::Frame;

constexpr std::size_t kKeys = 10'000;
constexpr int kRounds = 1500;
// Both sides find these freshly written, as behind a card that writes into the processor's cache.
constexpr std::size_t kCellsInRound = 256;
constexpr Instant kFrozen{1000s};
constexpr Mac kRelayMac{2, 0, 0, 0, 0, 1};
constexpr Mac kRouterMac{2, 0, 0, 0, 0, 2};
constexpr std::size_t kHeaders = ether::udp_headers_size(true);

const Subnet relay_subnet{{IpAddress::v4(0xc0000201), 24}, IpAddress::v4(0xc00002fe)};
const Endpoint relay_address{relay_subnet.own.address, kDefaultPort};

double nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Each queue of the ring device hears what it sends. So one end of a cable sends on one and hears the other.
class CableEnd final : public dpdk::Device, public DeviceQueue {
 public:
  CableEnd(Device& rings, std::size_t end)
      : rings_{rings}, end_{end}, in_{rings.open_queue(end)}, out_{rings.open_queue(1 - end)} {}

  [[nodiscard]] const Facts& facts() const override { return facts_; }
  std::unique_ptr<DeviceQueue> open_queue(std::size_t) override {
    return std::make_unique<CableEnd>(rings_, end_);
  }

  std::size_t receive(std::span<Frame, kBurst> frames) override { return in_->receive(frames); }
  Frame allocate(std::size_t size) override { return out_->allocate(size); }
  std::size_t transmit(std::span<const Frame> frames) override { return out_->transmit(frames); }
  void release(const Frame& frame) override { in_->release(frame); }

 private:
  Device& rings_;
  std::size_t end_;
  std::unique_ptr<DeviceQueue> in_;
  std::unique_ptr<DeviceQueue> out_;
  Facts facts_{"ring", kRelayMac, 1};
};

class Rig final : DatagramSink {
 public:
  Rig() {
    forwarder_.set_relays(traffic_.relays());
    for (std::size_t key = 0; key < kKeys; ++key) {
      traffic_.make(cells_[0], key);
      forwarder_.receive(kFrozen, std::array{received(cells_[0])});
      forwarder_.poll(kFrozen);
    }
    // The first cell waits until the router has answered.
    queue_->send({IpAddress::v4(0x0a000001), kDefaultPort}, {});
    put(ether::answer_to({kRouterMac, {{*relay_subnet.gateway}}}, kRelayMac,
                         {.wanted = *relay_subnet.gateway, .sender = relay_address.address}));
    loop_.run();
    take_cells();
  }

  // These two return nanoseconds for each cell.
  double time_memory() {
    std::array<Received, kCellsInRound> datagrams;
    for (std::size_t i = 0; i < kCellsInRound; ++i) {
      traffic_.make(cells_[i]);
      datagrams[i] = received(cells_[i]);
    }
    through_port_ = false;
    const double start = nanoseconds();
    for (std::size_t at = 0; at < kCellsInRound; at += DeviceQueue::kBurst)
      forwarder_.receive(kFrozen, std::span{datagrams}.subspan(at, DeviceQueue::kBurst));
    return (nanoseconds() - start) / kCellsInRound;
  }

  double time_port() {
    for (std::size_t i = 0; i < kCellsInRound; ++i) put_cell();
    through_port_ = true;
    awaited_ = kCellsInRound;
    const double start = nanoseconds();
    loop_.run();
    const double elapsed = finished_ - start;
    delivered_ += take_cells();
    return elapsed / kCellsInRound;
  }

  [[nodiscard]] std::size_t delivered() const { return delivered_; }
  [[nodiscard]] std::uint64_t in_place() const { return port_.counts()[0].sent_in_place.value(); }

 private:
  static Received received(Arrival& cell) { return {cell.from->descriptor->addresses.front(), cell.bytes}; }

  void send(const Endpoint& to, ByteView datagram) override {
    if (through_port_) queue_->send(to, datagram);
  }
  [[nodiscard]] bool congested() const override { return through_port_ && queue_->congested(); }

  void on_receive(std::span<const Received> datagrams) {
    forwarder_.receive(kFrozen, datagrams);
    awaited_ -= datagrams.size();
    // What follows is the port's wait for more.
    if (awaited_ == 0) finished_ = nanoseconds();
  }

  void put(ByteView bytes) {
    const Frame frame = far_end_.allocate(bytes.size());
    copy_bytes(bytes, frame.bytes);
    if (far_end_.transmit(std::array{frame}) != 1) std::abort();
  }

  void put_cell() {
    traffic_.make(cells_[0]);
    const Endpoint from = received(cells_[0]).from;
    ByteArray<kHeaders + kDatagramSize> frame{};
    copy_bytes(cells_[0].bytes, MutableBytes{frame}.subspan(kHeaders));
    ether::write_udp_headers(frame, {kRouterMac, {{from.address}}, {}, from.port}, kRelayMac, relay_address,
                             true, false);
    put(frame);
  }

  // Counts those that have come for the router with a good checksum.
  std::size_t take_cells() {
    std::size_t good = 0;
    std::array<Frame, DeviceQueue::kBurst> frames;
    while (const std::size_t count = far_end_.receive(frames)) {
      for (const Frame& frame : std::span{frames}.first(count)) {
        if (frame.bytes.size() == kHeaders + kDatagramSize &&
            to_array(frame.bytes.first<6>()) == kRouterMac &&
            ether::payload_sum(true, ether::kUdp, frame.bytes.last(ether::kUdpSize + kDatagramSize)) ==
                0xffff) {
          ++good;
        }
        far_end_.release(frame);
      }
    }
    return good;
  }

  static Context context_at_start(Random& random) {
    Context context{random};
    context.clock.set(kFrozen, RelayTraffic::kNow);
    return context;
  }

  ChaChaRandom random_;
  Context context_ = context_at_start(random_);
  Identity identity_{IdentitySeed::generate(random_)};
  Network network_;
  Forwarder forwarder_{
      kFrozen, context_, identity_, network_, {{relay_address}, 0, PeelerLimits::for_rate(0)}, *this};
  RelayTraffic traffic_{forwarder_.descriptor()->onion, kKeys};
  std::vector<Arrival> cells_{kCellsInRound};

  std::unique_ptr<dpdk::Device> rings_ = dpdk::open_device({.name = "net_ring0", .hugepages = false}, 2);
  CableEnd far_end_{*rings_, 1};
  dpdk::PolledPort port_{std::make_unique<CableEnd>(*rings_, 0), {{}, relay_subnet}, kDefaultPort};
  EventLoop loop_;
  std::unique_ptr<PortQueue> queue_ =
      port_.open_queue(0, loop_, [this](std::span<const Received> datagrams) { on_receive(datagrams); });
  AfterPoll end_of_turn_{loop_, [this] {
                           if (awaited_ == 0) loop_.stop();
                         }};
  bool through_port_ = false;
  std::size_t awaited_ = 0;
  std::size_t delivered_ = 0;
  double finished_ = 0;
};

void measure() {
  const auto rig = std::make_unique<Rig>();
  std::vector<double> memory;
  std::vector<double> port;
  std::vector<double> shares;
  for (int round = 0; round < kRounds; ++round) {
    memory.push_back(rig->time_memory());
    port.push_back(rig->time_port());
    shares.push_back(memory.back() / port.back());
  }
  fmt::print(R"({{"in_memory_ns": {}, "dpdk_ns": {}, "share_of_in_memory": {}, "gbit_s": {}, )"
             R"("cells": {}, "delivered": {}, "sent_in_place": {}}})"
             "\n",
             median(memory), median(port), median(shares), 8 * kDatagramSize / median(port),
             kRounds * kCellsInRound, rig->delivered(), rig->in_place());
}

}  // namespace
}  // namespace spindrift

int main() {
  try {
    spindrift::measure();
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_dpdk: {}\n", error.what());
    return 1;
  }
}
