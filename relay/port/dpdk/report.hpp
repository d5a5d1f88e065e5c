#pragma once

#include <nlohmann/json_fwd.hpp>

#include "relay/port/dpdk/polled_port.hpp"

namespace spindrift::dpdk {

// For the relay's status.
nlohmann::json report_of(const PolledPort& port);

}  // namespace spindrift::dpdk
