#include <fmt/core.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>

#include "core/base/user_error.hpp"
#include "relay/port/dpdk/module/eal.hpp"
#include "relay/port/dpdk/module/eth_queue.hpp"

namespace spindrift::dpdk {
namespace {

// At 10 Gbit/s this holds twice what comes during an idle queue's sleep.
constexpr std::uint16_t kReceiveRing = 2048;
constexpr std::uint16_t kTransmitRing = 1024;
constexpr unsigned kCachedBuffers = 256;
constexpr std::size_t kBaseMegabytes = 48;
constexpr std::size_t kMegabytesPerQueue = 16;

class EthDevice final : public Device {
 public:
  EthDevice(const DeviceSettings& settings, std::size_t queues)
      : port_{start_eal(settings, settings.megabytes != 0 ? settings.megabytes
                                                          : kBaseMegabytes + kMegabytesPerQueue * queues)} {
    rte_eth_dev_info info{};
    check(rte_eth_dev_info_get(port_, &info), "describe");
    facts_.driver = info.driver_name;
    facts_.queues = std::min<std::size_t>({queues, info.max_rx_queues, info.max_tx_queues});
    configure(info);
    set_up_queues();
    check(rte_eth_dev_start(port_), "start");
    set_addresses(settings.mac);
  }

  ~EthDevice() override {
    rte_eth_dev_stop(port_);
    rte_eth_dev_close(port_);
  }

  [[nodiscard]] const Facts& facts() const override { return facts_; }
  std::unique_ptr<DeviceQueue> open_queue(std::size_t index) override {
    return open_eth_queue(port_, static_cast<std::uint16_t>(index), pool_);
  }

 private:
  void check(int result, std::string_view action) const {
    if (result >= 0) return;
    throw UserError{fmt::format(
        "DPDK cannot {} its {} device: {}; see its own messages above, and try fewer `threads` or more "
        "`dpdk.memory`",
        action, facts_.driver, rte_strerror(-result))};
  }

  void configure(const rte_eth_dev_info& info) {
    rte_eth_conf config{};  // NOLINT(bugprone-invalid-enum-default-initialization): DPDK wants zeros.
    config.rxmode.offloads = info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
    config.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
    facts_.checks_sums = config.rxmode.offloads != 0;
    facts_.makes_sums = config.txmode.offloads != 0;
    const std::uint64_t hashed = info.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP);
    if (facts_.queues > 1 && hashed != 0) {
      config.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
      config.rx_adv_conf.rss_conf.rss_hf = hashed;
    }
    const auto queues = static_cast<std::uint16_t>(facts_.queues);
    check(rte_eth_dev_configure(port_, queues, queues, &config), "configure");
  }

  void set_up_queues() {
    std::uint16_t receive_ring = kReceiveRing;
    std::uint16_t transmit_ring = kTransmitRing;
    check(rte_eth_dev_adjust_nb_rx_tx_desc(port_, &receive_ring, &transmit_ring), "size the queues of");
    // A cache may hold half as many again as its size.
    const std::size_t each =
        receive_ring + transmit_ring + kMostHeld + DeviceQueue::kBurst + 2 * kCachedBuffers;
    const int node = rte_eth_dev_socket_id(port_);
    for (const int place : {node, SOCKET_ID_ANY}) {
      if (pool_ != nullptr) break;
      pool_ = rte_pktmbuf_pool_create("frames", static_cast<unsigned>(each * facts_.queues), kCachedBuffers,
                                      0, RTE_MBUF_DEFAULT_BUF_SIZE, place);
    }
    if (pool_ == nullptr) {
      throw UserError{
          rte_errno == ENOMEM
              ? "DPDK has too little memory for its buffers; raise `dpdk.memory`, or remove that key"
              : "DPDK cannot make its pool of buffers; install the package librte-mempool-ring*"};
    }
    for (std::size_t i = 0; i < facts_.queues; ++i) {
      const auto index = static_cast<std::uint16_t>(i);
      check(rte_eth_rx_queue_setup(port_, index, receive_ring, node, nullptr, pool_), "make a queue on");
      check(rte_eth_tx_queue_setup(port_, index, transmit_ring, node, nullptr), "make a queue on");
    }
  }

  void set_addresses(const std::optional<Mac>& chosen) {
    rte_ether_addr address{};
    check(rte_eth_macaddr_get(port_, &address), "read the address of");
    if (chosen && !std::ranges::equal(*chosen, address.addr_bytes)) {
      std::ranges::copy(*chosen, address.addr_bytes);
      if (rte_eth_dev_default_mac_addr_set(port_, &address) != 0 && rte_eth_promiscuous_enable(port_) != 0)
        throw UserError{"this DPDK device cannot take another Ethernet address; remove `dpdk.mac`"};
    }
    std::ranges::copy(address.addr_bytes, facts_.mac.begin());
    // For neighbour discovery. The virtual devices that lack this filter nothing themselves.
    rte_eth_allmulticast_enable(port_);
  }

  const std::uint16_t port_;
  Facts facts_;
  rte_mempool* pool_ = nullptr;
};

std::unique_ptr<Device> open_eth_device(const DeviceSettings& settings, std::size_t queues) {
  return std::make_unique<EthDevice>(settings, queues);
}

}  // namespace

extern "C"
    [[gnu::visibility("default")]] const Module spindrift_dpdk_module{SPINDRIFT_VERSION, open_eth_device};

}  // namespace spindrift::dpdk
