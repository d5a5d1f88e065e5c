#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <set>

#include "core/base/address.hpp"

struct sd_bus;
struct sd_bus_message;

namespace spindrift {

// Calls to systemd-resolved over D-Bus. Each waits up to 2 s for its reply, and none starts the service.
// Failures are UserErrors, after which the object is of no more use.
class ResolvedBus {
 public:
  // Link 0 holds the global settings.
  struct Server {
    int link = 0;
    IpAddress address;
  };
  struct Domain {
    int link = 0;
    std::string name;  // In lower case.
    bool searched = false;
  };
  struct Settings {
    std::string instance;  // Changes when resolved restarts.
    std::vector<Server> servers;
    std::vector<Domain> domains;
  };

  explicit ResolvedBus(const std::filesystem::path& socket);

  Settings settings();
  // Sends these domains to the server, unencrypted and unvalidated, and with `by_default` all unclaimed
  // names.
  void route(int link, const Endpoint& server, const std::set<std::string>& domains, bool by_default);
  void flush_caches();

 private:
  using Message = std::unique_ptr<sd_bus_message, sd_bus_message* (*)(sd_bus_message*)>;
  Message call(const char* interface, const char* method, const std::function<int(sd_bus_message*)>& fill);
  Message property(const char* name, const char* type);

  std::unique_ptr<sd_bus, sd_bus* (*)(sd_bus*)> bus_;
};

}  // namespace spindrift
