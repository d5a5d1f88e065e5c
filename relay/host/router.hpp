#pragma once

#include <memory>

#include "core/base/address.hpp"
#include "core/base/time.hpp"

namespace spindrift {

// The default gateway, asked in one protocol to forward one UDP port. Every call blocks.
class Router {
 public:
  // Short, so that a relay that is killed leaves nothing behind for long.
  static constexpr std::chrono::seconds kWantedLifetime = 10min;

  struct Lease {
    Endpoint external;
    Duration lifetime;
  };

  Router() = default;
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;
  virtual ~Router() = default;

  [[nodiscard]] virtual std::string_view protocol() const = 0;
  // Makes or renews the mapping. A failure is a UserError.
  virtual Lease map() = 0;
  virtual void unmap() = 0;
};

// Each throws a UserError if there is none.
IpAddress default_gateway();
std::unique_ptr<Router> find_natpmp_router(const IpAddress& gateway, std::uint16_t port);
std::unique_ptr<Router> find_upnp_router(const IpAddress& gateway, std::uint16_t port);

}  // namespace spindrift
