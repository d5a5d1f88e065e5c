#pragma once

#include "core/runtime/yaml.hpp"
#include "relay/port/dpdk/device.hpp"

namespace spindrift::dpdk {

struct Settings {
  DeviceSettings device;
  Subnet v4{};
  std::optional<Subnet> v6{};

  bool operator==(const Settings&) const = default;
};

// Reads the value of `dpdk`.
Settings read_settings(const YamlNode& node);

}  // namespace spindrift::dpdk
