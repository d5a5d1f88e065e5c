#pragma once

#include "core/base/address.hpp"
#include "core/runtime/daemon/common_config.hpp"

namespace spindrift {

struct RelayConfig {
  CommonConfig common;
  std::vector<Endpoint> addresses;  // IPv4, then perhaps IPv6, on one port.
  bool directory = false;
  double bits_per_second = 0;
};

RelayConfig read_relay_config(const YamlNode& file);

}  // namespace spindrift
