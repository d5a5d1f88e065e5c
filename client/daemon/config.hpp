#pragma once

#include "client/daemon/service_config.hpp"
#include "client/tunnel/address_plan.hpp"
#include "core/path/profile.hpp"
#include "core/runtime/daemon/common_config.hpp"
#include "relay/host/settings.hpp"

namespace spindrift {

struct ClientConfig {
  static constexpr std::size_t kMostServices = AddressPlan::kMostServices;

  CommonConfig common;
  Profile profile = kBalancedProfile;
  std::string interface = "spindrift0";
  Endpoint dns_listen{IpAddress::v4(0x7f005301), 53};
  std::vector<Endpoint> dns_upstream{};  // Empty for the system's.
  std::vector<ServiceConfig> services{};
  std::optional<bool> relay{};
  RelaySettings relay_settings{};
};

ClientConfig read_client_config(const YamlNode& file);

}  // namespace spindrift
