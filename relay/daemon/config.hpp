#pragma once

#include "core/records/network.hpp"
#include "core/runtime/daemon/common_config.hpp"
#include "relay/daemon/privileges.hpp"
#include "relay/exit/settings.hpp"
#include "relay/host/settings.hpp"
#include "relay/port/dpdk/settings.hpp"
#include "relay/store/open_store.hpp"

namespace spindrift {

struct RelayConfig {
  CommonConfig common;
  RelaySettings relay;
  std::optional<Endpoint> metrics{};
  Duration exit_grace = kDefaultExitGrace;
  std::optional<Account> user{};
  bool seccomp = true;
  std::size_t threads = 1;  // That forward, the main one included.
  std::optional<dpdk::Settings> dpdk{};
  std::optional<ExitSettings> exit{};

  bool directory = false;
  std::optional<std::filesystem::path> authority_key{};
  StoreConfig store{};
};

RelayConfig read_relay_config(const YamlNode& file);

// Throws UserError if the network gives this authority a front end that could not share its store.
void check_store_is_shared(const StoreConfig& store, const Network& network, const VerifyKey& authority);

// The keys whose change a reload cannot carry out.
std::vector<std::string> keys_needing_restart(const RelayConfig& running, const RelayConfig& edited);

}  // namespace spindrift
