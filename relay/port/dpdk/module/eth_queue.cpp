#include "relay/port/dpdk/module/eth_queue.hpp"

#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_mbuf.h>

#include <algorithm>

namespace spindrift::dpdk {
namespace {

static_assert(Frame::kHeadroom <= RTE_PKTMBUF_HEADROOM);

class EthQueue final : public DeviceQueue {
 public:
  // A thread that DPDK has no room for still works, without a cache of buffers.
  EthQueue(std::uint16_t port, std::uint16_t index, rte_mempool* pool)
      : port_{port},
        index_{index},
        pool_{pool},
        registered_{rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0} {}
  ~EthQueue() override {
    if (registered_) rte_thread_unregister();
  }

  std::size_t receive(std::span<Frame, kBurst> frames) override {
    const std::size_t count = rte_eth_rx_burst(port_, index_, buffers_.data(), kBurst);
    for (std::size_t i = 0; i < count; ++i) {
      rte_mbuf* buffer = buffers_[i];
      auto* start = rte_pktmbuf_mtod(buffer, std::uint8_t*);
      rte_prefetch0(start);
      // A frame in several buffers is too long to be ours, and an empty one is counted as bad.
      const bool usable = buffer->nb_segs == 1 && buffer->data_off >= Frame::kHeadroom;
      const bool good = (buffer->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD;
      frames[i] = {
          buffer, {start, usable ? buffer->data_len : 0U}, good ? Checksum::kGood : Checksum::kSoftware};
    }
    return count;
  }

  Frame allocate(std::size_t size) override {
    rte_mbuf* buffer = rte_pktmbuf_alloc(pool_);
    if (buffer == nullptr) return {};
    return {buffer, {rte_pktmbuf_mtod(buffer, std::uint8_t*), size}};
  }

  std::size_t transmit(std::span<const Frame> frames) override {
    std::size_t done = 0;
    while (done < frames.size()) {
      const auto count = static_cast<std::uint16_t>(std::min(kBurst, frames.size() - done));
      for (std::size_t i = 0; i < count; ++i) buffers_[i] = describe(frames[done + i]);
      const std::uint16_t ready = rte_eth_tx_prepare(port_, index_, buffers_.data(), count);
      const std::uint16_t taken = rte_eth_tx_burst(port_, index_, buffers_.data(), ready);
      done += taken;
      if (taken < ready) break;
      // One that the driver will never take must not hold up the rest.
      if (ready < count) release(frames[done++]);
    }
    return done;
  }

  void release(const Frame& frame) override { rte_pktmbuf_free(static_cast<rte_mbuf*>(frame.buffer)); }

 private:
  static rte_mbuf* describe(const Frame& frame) {
    auto* buffer = static_cast<rte_mbuf*>(frame.buffer);
    buffer->data_off =
        static_cast<std::uint16_t>(frame.bytes.data() - static_cast<std::uint8_t*>(buffer->buf_addr));
    buffer->data_len = static_cast<std::uint16_t>(frame.bytes.size());
    buffer->pkt_len = buffer->data_len;
    // The flags that stay say whose memory the buffer is.
    buffer->ol_flags &= RTE_MBUF_F_EXTERNAL | RTE_MBUF_F_INDIRECT;
    if (frame.checksum == Checksum::kSoftware) return buffer;
    const bool v4 = frame.checksum == Checksum::kToMakeV4;
    buffer->ol_flags |= RTE_MBUF_F_TX_UDP_CKSUM | (v4 ? RTE_MBUF_F_TX_IPV4 : RTE_MBUF_F_TX_IPV6);
    buffer->tx_offload = rte_mbuf_tx_offload(RTE_ETHER_HDR_LEN, v4 ? 20 : 40, 8, 0, 0, 0, 0);
    return buffer;
  }

  const std::uint16_t port_;
  const std::uint16_t index_;
  rte_mempool* const pool_;
  const bool registered_;
  std::array<rte_mbuf*, kBurst> buffers_{};
};

}  // namespace

std::unique_ptr<DeviceQueue> open_eth_queue(std::uint16_t port, std::uint16_t index, rte_mempool* pool) {
  return std::make_unique<EthQueue>(port, index, pool);
}

}  // namespace spindrift::dpdk
