#include "relay/port/dpdk/polled_port.hpp"

#include <thread>

#include "core/runtime/clock.hpp"
#include "relay/port/ether/station.hpp"

namespace spindrift::dpdk {
namespace {

constexpr std::size_t kBurst = DeviceQueue::kBurst;
// A turn of the loop costs a system call, so polling goes on for this long, or until the device has been
// quiet for the second.
constexpr Duration kLongestTurn = 250us;
constexpr Duration kSpin = 50us;
// The loop's timers count milliseconds, which is too coarse for a gap in the traffic.
constexpr Duration kNap = 50us;
constexpr Duration kNapsFor = 10ms;
constexpr Duration kSleep = 1ms;

static_assert(ether::udp_headers_size(false) - ether::udp_headers_size(true) <= Frame::kHeadroom);

void prefetch(ByteView bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += 64) __builtin_prefetch(bytes.data() + at);
}

}  // namespace

class PolledPort::Queue final : public PortQueue, ether::Station::Owner {
 public:
  Queue(PolledPort& port, std::size_t index, EventLoop& loop, OnReceive on_receive)
      : device_{port.device_->open_queue(index)},
        site_{port.site_},
        device_sums_{port.facts().makes_sums},
        counts_{port.counts_.at(index)},
        station_{site_, port.neighbours_, *this, index == 0},
        on_receive_{std::move(on_receive)},
        timer_{loop, [this] { turn(); }} {
    leaving_.reserve(Device::kMostHeld);
    timer_.start({});
  }

  ~Queue() override {
    release_burst();
    for (const Frame& frame : leaving_) device_->release(frame);
  }

  void send(const Endpoint& to, ByteView datagram) override {
    const bool v4 = is_mapped(to.address);
    const std::size_t headers = ether::udp_headers_size(v4);
    if (headers + datagram.size() > ether::kLargestFrame) return count(Drop::kWrongSize);
    const Mac* next_hop = station_.next_hop(now_, to, datagram);
    if (next_hop == nullptr || !make_room()) return;
    Frame frame = take_from_burst(datagram, headers);
    if (frame.buffer != nullptr) {
      counts_.sent_in_place.add();
    } else {
      frame = copy_of(datagram, headers);
      if (frame.buffer == nullptr) return;
      counts_.sent_copied.add();
    }
    ether::write_udp_headers(frame.bytes, site_, *next_hop, to, v4, device_sums_);
    if (device_sums_) frame.checksum = v4 ? Checksum::kToMakeV4 : Checksum::kToMakeV6;
    leaving_.push_back(frame);
  }

  void flush() override {
    // The owner may still be reading a burst, some of whose frames are among these.
    if (leaving_.empty() || arrived_ > 0) return;
    const auto taken = static_cast<std::ptrdiff_t>(device_->transmit(leaving_));
    std::size_t bytes = 0;
    for (const Frame& frame : std::span{leaving_}.first(taken)) bytes += frame.bytes.size();
    counts_.bytes_sent.add(bytes);
    leaving_.erase(leaving_.begin(), leaving_.begin() + taken);
    blocked_ = !leaving_.empty();
    if (taken > 0) last_busy_ = now_;
  }

  [[nodiscard]] bool congested() const override { return blocked_; }
  [[nodiscard]] PortTraffic traffic() const override {
    return {counts_.bytes_sent.value(), counts_.bytes_received.value()};
  }

 private:
  void turn() {
    now_ = monotonic_now();
    if (now_ - last_busy_ >= kLongestTurn && now_ - last_busy_ < kNapsFor && !receive_burst()) {
      std::this_thread::sleep_for(kNap);
      now_ = monotonic_now();
    }
    const Instant end = now_ + kLongestTurn;
    do {
      receive_burst();
      station_.poll(now_);
      flush();
      now_ = monotonic_now();
    } while (now_ < end && (now_ - last_busy_ < kSpin || was_full_));
    timer_.start(now_ - last_busy_ < kNapsFor ? Duration{} : kSleep);
  }

  bool receive_burst() {
    const std::size_t count = device_->receive(frames_);
    was_full_ = count == kBurst;
    if (count == 0) return false;
    last_busy_ = now_;
    hand_over(std::span{frames_}.first(count));
    flush();
    return true;
  }

  void hand_over(std::span<const Frame> frames) {
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      const Frame& frame = frames[i];
      if (i + 1 < frames.size()) prefetch(frames[i + 1].bytes);
      bytes += frame.bytes.size();
      if (station_.receive(now_, frame.bytes, frame.checksum == Checksum::kGood, datagrams_[arrived_])) {
        buffers_[arrived_++] = frame.buffer;
      } else {
        device_->release(frame);
      }
    }
    counts_.bytes_received.add(bytes);
    counts_.received.add(arrived_);
    if (arrived_ > 0) on_receive_(std::span{datagrams_}.first(arrived_));
    release_burst();
  }

  void release_burst() {
    for (void* buffer : std::span{buffers_}.first(arrived_)) {
      if (buffer != nullptr) device_->release({buffer});
    }
    arrived_ = likely_next_ = 0;
  }

  // Datagrams mostly leave in the order in which they came.
  Frame take_from_burst(ByteView datagram, std::size_t headers) {
    for (std::size_t tried = 0; tried < arrived_; ++tried) {
      if (likely_next_ == arrived_) likely_next_ = 0;
      const std::size_t index = likely_next_++;
      const MutableBytes bytes = datagrams_[index].bytes;
      if (bytes.data() == datagram.data() && bytes.size() == datagram.size())
        return {std::exchange(buffers_[index], nullptr), {bytes.data() - headers, headers + bytes.size()}};
    }
    return {};
  }

  Frame copy_of(ByteView bytes, std::size_t headers) {
    const Frame frame = device_->allocate(headers + bytes.size());
    if (frame.buffer == nullptr) {
      count(Drop::kCongested);
    } else {
      copy_bytes(bytes, frame.bytes.subspan(headers));
    }
    return frame;
  }

  bool make_room() {
    if (leaving_.size() >= kBurst && !blocked_) flush();
    if (leaving_.size() < Device::kMostHeld) return true;
    count(Drop::kCongested);
    return false;
  }

  void send_frame(ByteView bytes) override {
    if (!make_room()) return;
    if (const Frame frame = copy_of(bytes, 0); frame.buffer != nullptr) leaving_.push_back(frame);
  }

  void count(Drop reason) override { counts_.drops[static_cast<std::size_t>(reason)].add(); }

  const std::unique_ptr<DeviceQueue> device_;
  const Site& site_;
  const bool device_sums_;
  QueueCounts& counts_;
  ether::Station station_;
  const OnReceive on_receive_;
  Timer timer_;
  Instant now_ = monotonic_now();
  Instant last_busy_ = kLongAgo;

  std::array<Frame, kBurst> frames_{};
  std::array<Received, kBurst> datagrams_{};
  std::array<void*, kBurst> buffers_{};  // Of the datagrams. Null once one is leaving.
  std::size_t arrived_ = 0;
  std::size_t likely_next_ = 0;
  bool was_full_ = false;

  std::vector<Frame> leaving_;
  bool blocked_ = false;
};

PolledPort::PolledPort(std::unique_ptr<Device> device, const Settings& settings, std::uint16_t port)
    : device_{std::move(device)},
      site_{facts().mac, settings.v4, settings.v6, port},
      counts_(facts().queues) {}

std::unique_ptr<PortQueue> PolledPort::open_queue(std::size_t index, EventLoop& loop,
                                                  PortQueue::OnReceive on_receive) {
  return std::make_unique<Queue>(*this, index, loop, std::move(on_receive));
}

}  // namespace spindrift::dpdk
