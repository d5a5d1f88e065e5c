#include "relay/port/dpdk/polled_port.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <map>

#include "core/base/user_error.hpp"
#include "tests/unit/port/frames.hpp"

namespace spindrift::test {
namespace {

struct Cable {
  std::deque<Bytes> arriving;
  std::vector<Bytes> sent;
  std::map<void*, Bytes> buffers;
  std::size_t allocations = 0;
  bool blocked = false;
};

class MockDevice final : public dpdk::Device, public dpdk::DeviceQueue {
 public:
  explicit MockDevice(Cable& cable) : cable_{cable} {}

  [[nodiscard]] const Facts& facts() const override { return facts_; }
  std::unique_ptr<DeviceQueue> open_queue(std::size_t) override {
    return std::make_unique<MockDevice>(cable_);
  }

  std::size_t receive(std::span<dpdk::Frame, kBurst> frames) override {
    std::size_t count = 0;
    for (; count < kBurst && !cable_.arriving.empty(); cable_.arriving.pop_front()) {
      frames[count] = make(cable_.arriving.front().size());
      copy_bytes(cable_.arriving.front(), frames[count++].bytes);
    }
    return count;
  }
  dpdk::Frame allocate(std::size_t size) override {
    ++cable_.allocations;
    return make(size);
  }
  std::size_t transmit(std::span<const dpdk::Frame> frames) override {
    if (cable_.blocked) return 0;
    for (const dpdk::Frame& frame : frames) {
      cable_.sent.push_back(to_bytes(frame.bytes));
      release(frame);
    }
    return frames.size();
  }
  void release(const dpdk::Frame& frame) override { EXPECT_EQ(cable_.buffers.erase(frame.buffer), 1); }

 private:
  dpdk::Frame make(std::size_t size) {
    Bytes buffer(dpdk::Frame::kHeadroom + size);
    const dpdk::Frame frame{buffer.data(), MutableBytes{buffer}.last(size)};
    cable_.buffers[frame.buffer] = std::move(buffer);
    return frame;
  }

  Cable& cable_;
  Facts facts_{"mock", mac(1), 1};
};

class PolledPortTest : public testing::Test {
 protected:
  PolledPortTest() {
    for (const bool ipv6 : {false, true}) {
      queue->send(peer(ipv6), {});
      cable.arriving.push_back(claim(host(ipv6, 2), mac(2)));
    }
    // Two questions, two announcements, and the two datagrams.
    run_until([&] { return cable.sent.size() == 6; });
    cable = {};
  }
  ~PolledPortTest() override {
    queue.reset();
    EXPECT_TRUE(cable.buffers.empty());
  }

  static Endpoint peer(bool ipv6) { return {host(ipv6, 2), 9}; }
  void run_until(const std::function<bool()>& done) {
    Timer patience{loop, [] { throw std::runtime_error{"timed out"}; }};
    patience.start(20s);
    const AfterPoll check{loop, [&] {
                            if (done()) loop.stop();
                          }};
    loop.run();
  }
  [[nodiscard]] std::uint64_t dropped(Drop reason) const {
    return port.counts()[0].drops[static_cast<std::size_t>(reason)].value();
  }

  Cable cable;
  EventLoop loop;
  dpdk::PolledPort port{std::make_unique<MockDevice>(cable), {{}, own_site().v4, own_site().v6}, kOwnPort};
  PortQueue::OnReceive on_receive;
  std::unique_ptr<PortQueue> queue =
      port.open_queue(0, loop, [this](std::span<const Received> datagrams) { on_receive(datagrams); });
};

TEST_F(PolledPortTest, ForwardsInPlaceInAnyOrderAndAcrossIpVersions) {
  for (std::uint8_t i = 0; i < 100; ++i) cable.arriving.push_back(udp_frame(i % 2 == 0, Bytes(1424, i)));
  on_receive = [&](std::span<const Received> datagrams) {
    for (std::size_t i = datagrams.size(); i-- > 0;) {
      const std::uint8_t number = datagrams[i].bytes[0];
      if (number % 10 != 0) queue->send(peer(number % 3 == 0), datagrams[i].bytes);
    }
  };
  const PortTraffic before = queue->traffic();
  run_until([&] { return cable.sent.size() == 90; });
  std::size_t bytes = 0;
  for (const Bytes& frame : cable.sent) {
    bytes += frame.size();
    EXPECT_EQ(frame.size(), 1424 + (frame.back() % 3 == 0 ? 62 : 42));
    EXPECT_EQ(to_bytes(ByteView{frame}.last(1424)), Bytes(1424, frame.back()));
    EXPECT_TRUE(checksums_hold(ByteView{frame}.subspan(14)));
  }
  EXPECT_EQ(cable.allocations, 0);
  EXPECT_EQ(queue->traffic().sent - before.sent, bytes);
  EXPECT_EQ(queue->traffic().received - before.received, 100 * (1424 + 52));
}

TEST_F(PolledPortTest, CopiesAPartOrASecondSendingAndRefusesWhatIsTooLong) {
  cable.arriving.push_back(udp_frame(false, {1, 2, 3}));
  on_receive = [&](std::span<const Received> datagrams) {
    queue->send(peer(false), datagrams[0].bytes.first(2));
    queue->send(peer(false), datagrams[0].bytes);
    queue->flush();
    queue->send(peer(false), datagrams[0].bytes);
    queue->send(peer(true), Bytes(1453));
  };
  run_until([&] { return cable.sent.size() == 3; });
  EXPECT_EQ(cable.allocations, 2);
  EXPECT_EQ(cable.sent[0].size(), 44);
  EXPECT_EQ(cable.sent[1], cable.sent[2]);
  EXPECT_EQ(dropped(Drop::kWrongSize), 1);
}

TEST_F(PolledPortTest, PushesBackWhileTheDeviceIsFullAndThenSendsInOrder) {
  cable.blocked = true;
  for (unsigned i = 0; i < 600; ++i) queue->send(peer(false), Writer{}.u16(i).view());
  EXPECT_TRUE(queue->congested());
  EXPECT_EQ(dropped(Drop::kCongested), 600 - dpdk::Device::kMostHeld);
  cable.blocked = false;
  run_until([&] { return !queue->congested(); });
  ASSERT_EQ(cable.sent.size(), dpdk::Device::kMostHeld);
  for (unsigned i = 0; i < cable.sent.size(); ++i)
    EXPECT_EQ(Reader{ByteView{cable.sent[i]}.last(2)}.u16(), i);
}

dpdk::Settings settings_of(const std::string& text) {
  return dpdk::read_settings(parse_yaml(text, "relay.yaml"));
}

TEST(DpdkSettings, ReadsEveryKey) {
  const dpdk::Settings settings = settings_of(
      "{device: '0A:00.1,x=Y', mac: '02:00:00:00:00:Fe', addresses: ['fd00::1/64', 10.0.0.1/8], gateways: "
      "[10.0.0.254, 'fd00::254'], hugepages: false, memory: 99, eal: [--iova-mode=va]}");
  const dpdk::DeviceSettings device{"0000:0a:00.1,x=Y", true, mac(254), false, 99, {"--iova-mode=va"}};
  EXPECT_EQ(settings, (dpdk::Settings{device, own_site().v4, own_site().v6}));
}

TEST(DpdkSettings, NamesTheFixForEachMistake) {
  const std::string start = "device: net_ring0\naddresses: 10.0.0.1/8\n";
  for (const auto& [text, fix] : std::vector<std::pair<std::string, std::string>>{
           {"device: eth0\naddresses: 10.0.0.1/8", "net_af_packet0,iface="},
           {"device: net_ring0\naddresses: 10.0.0.1", "prefix length"},
           {"device: net_ring0\naddresses: 0.0.0.0/0", "prefix length"},
           {"device: net_ring0\naddresses: fd00::1/64", "IPv4"},
           {"device: net_ring0\naddresses: [10.0.0.1/8, 10.0.0.2/8]", "one address of each"},
           {start + "gateways: fe80::1", "no IPv6 address"},
           {start + "gateways: 10.0.0.1", "own address"},
           {start + "gateways: [10.0.0.2, 10.0.0.3]", "one gateway"},
           {start + "gateway: 10.0.0.2", "gateways"},
           {start + "mac: ff:ff:ff:ff:ff:ff", "Ethernet address"},
           {start + "mac: 02:00", "Ethernet address"}}) {
    EXPECT_THAT([&] { settings_of(text); }, testing::ThrowsMessage<UserError>(testing::HasSubstr(fix)))
        << text;
  }
}

}  // namespace
}  // namespace spindrift::test
