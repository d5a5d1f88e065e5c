#pragma once

#include "client/ip/flow_table.hpp"
#include "client/tunnel/address_plan.hpp"
#include "core/path/profile.hpp"
#include "core/runtime/daemon/common_config.hpp"

namespace spindrift {

struct ServiceConfig {
  std::string name;
  PortPolicy ports;
};

struct ClientConfig {
  static constexpr std::size_t kMostServices = AddressPlan::kMostServices;

  CommonConfig common;
  Profile profile = kBalancedProfile;
  std::string interface = "spindrift0";
  Endpoint dns_listen{IpAddress::v4(0x7f005301), 53};
  std::vector<Endpoint> dns_upstream{};  // Empty for the system's.
  std::vector<ServiceConfig> services{};
};

ClientConfig read_client_config(const YamlNode& file);

}  // namespace spindrift
