#include "relay/daemon/config.hpp"

#include <algorithm>

#include "core/records/descriptor.hpp"
#include "core/runtime/daemon/network_file.hpp"

namespace spindrift {
namespace {

std::vector<Endpoint> read_public_addresses(const YamlNode& node) {
  std::vector<Endpoint> addresses = read_public_endpoints(node, Descriptor::kMostAddresses);
  if (!addresses.front().address.is_v4()) std::ranges::reverse(addresses);
  if (!addresses.front().address.is_v4() || (addresses.size() > 1 && addresses.back().address.is_v4())) {
    node.refuse(
        "relays reach each other over IPv4; list one IPv4 address, and at most one IPv6 address for clients");
  }
  if (addresses.front().port != addresses.back().port)
    node.refuse("the ports differ; use one for both addresses");
  return addresses;
}

}  // namespace

RelayConfig read_relay_config(const YamlNode& file) {
  check_version(file);
  file.allow_keys({"version", "network", "state_dir", "control_socket", "operator_group", "log_level",
                   "addresses", "directory", "bandwidth"});
  RelayConfig config{read_common_config(file, "spindrift-relay"),
                     read_public_addresses(file.required("addresses"))};
  if (const auto node = file.optional("directory")) config.directory = node->boolean();
  if (const auto node = file.optional("bandwidth"))
    config.bits_per_second = node->number(0.1, 1'000'000) * 1e6;
  return config;
}

}  // namespace spindrift
