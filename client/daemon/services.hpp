#pragma once

#include "client/daemon/interface.hpp"
#include "client/daemon/service_config.hpp"
#include "client/proxy/port_proxy.hpp"
#include "client/proxy/service_links.hpp"
#include "client/tunnel/tunnel.hpp"

namespace spindrift {

// The services that are running, with their keys and proxies. A change has two steps, so that one which
// cannot be made, or cannot be stored, changes nothing.
class Services {
 public:
  struct Running {
    ServiceConfig config;
    IdentitySeed seed;
    VerifyKey key;
    std::map<PublishedPort, std::shared_ptr<PortProxy>> proxies{};
  };
  using Plan = std::vector<Running>;

  // The interface is null if the daemon has none.
  Services(EventLoop& loop, Random& random, std::filesystem::path key_folder, Tunnel& tunnel,
           Interface* interface)
      : loop_{loop},
        random_{random},
        key_folder_{std::move(key_folder)},
        tunnel_{tunnel},
        interface_{interface} {}

  // Reads or makes the keys, and opens the sockets. Throws UserError.
  [[nodiscard]] Plan prepare(const std::vector<ServiceConfig>& wanted);
  // Services and ports that stay as they were keep their connections.
  void commit(Instant now, Plan plan);

  [[nodiscard]] const Plan& running() const { return running_; }
  // What the services list and cannot have.
  [[nodiscard]] std::vector<std::string> warnings() const;
  // By its name, its label or its key name, in any case. Null if there is none.
  [[nodiscard]] const Running* find(std::string_view words) const;
  [[nodiscard]] std::filesystem::path key_file(const std::string& id) const {
    return key_folder_ / (id + ".key");
  }

 private:
  // A running service whose key has gone must not be given another.
  IdentitySeed seed_for(const std::string& id);
  std::shared_ptr<PortProxy> proxy_for(const Running& service, const PublishedPort& port);
  void remove(Instant now, const Running& service);
  void put(Instant now, const Running& service);
  void connect(const ServiceLinks::Caller& caller, std::uint16_t port, std::unique_ptr<Conduit> conduit);

  EventLoop& loop_;
  Random& random_;
  std::filesystem::path key_folder_;
  Tunnel& tunnel_;
  Interface* interface_;
  ServiceLinks links_{loop_};
  Plan running_;
};

}  // namespace spindrift
