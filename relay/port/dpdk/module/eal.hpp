#pragma once

#include "relay/port/dpdk/device.hpp"

namespace spindrift::dpdk {

// Starts DPDK with this one device, and returns its port number. Every failure is a UserError.
std::uint16_t start_eal(const DeviceSettings& settings, std::size_t megabytes);

}  // namespace spindrift::dpdk
