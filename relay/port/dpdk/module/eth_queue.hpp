#pragma once

#include "relay/port/dpdk/device.hpp"

struct rte_mempool;

namespace spindrift::dpdk {

// For the calling thread, which it makes known to DPDK.
std::unique_ptr<DeviceQueue> open_eth_queue(std::uint16_t port, std::uint16_t index, rte_mempool* pool);

}  // namespace spindrift::dpdk
