#include <fmt/core.h>
#include <miniupnpc/miniupnpc.h>
#include <miniupnpc/upnpcommands.h>
#include <miniupnpc/upnperrors.h>

#include "core/base/user_error.hpp"
#include "core/runtime/source_address.hpp"
#include "relay/host/router.hpp"

namespace spindrift {
namespace {

constexpr int kSearchMilliseconds = 1000;
constexpr unsigned char kSearchHops = 2;
constexpr int kMostDescriptions = 4;
constexpr int kPortTaken = 718;
constexpr int kOnlyPermanentLeases = 725;

// Anything on the local network can answer a search, and name any server in its answer.
bool is_on(const IpAddress& gateway, const char* url) {
  constexpr std::string_view kScheme = "http://";
  std::string_view rest = url != nullptr ? url : "";
  if (!rest.starts_with(kScheme)) return false;
  rest.remove_prefix(kScheme.size());
  const std::optional<Endpoint> server = Endpoint::parse(rest.substr(0, rest.find('/')), 80);
  return server && server->address == gateway;
}

class UpnpRouter final : public Router {
 public:
  explicit UpnpRouter(std::uint16_t port) : port_{port} {}
  ~UpnpRouter() override { FreeUPNPUrls(&urls_); }

  // False unless the description is of a router that is controlled at the gateway's address.
  bool read_description(const IpAddress& gateway, const char* url) {
    return UPNP_GetIGDFromUrl(url, &urls_, &services_, own_address_.data(), own_address_.size() - 1) == 1 &&
           *service() != '\0' && choose_connection(gateway, url);
  }

  [[nodiscard]] std::string_view protocol() const override { return "upnp"; }

  Lease map() override {
    std::array<char, 64> text{};
    check(UPNP_GetExternalIPAddress(urls_.controlURL, service(), text.data()));
    const std::optional<IpAddress> address = IpAddress::parse(text.data());
    if (!address || !address->is_v4())
      throw UserError{"the router says by UPnP that it has no public address"};
    const int result = add(kWantedLifetime);
    check(result == kOnlyPermanentLeases ? add(0s) : result);
    return {{*address, port_}, kWantedLifetime};
  }

  void unmap() override {
    check(UPNP_DeletePortMapping(urls_.controlURL, service(), std::to_string(port_).c_str(), "UDP", nullptr));
  }

 private:
  [[nodiscard]] const char* service() const { return services_.first.servicetype; }

  // A DSL router may describe both an IP and a PPP connection, and use only the second.
  bool choose_connection(const IpAddress& gateway, const char* url) {
    if (!is_on(gateway, urls_.controlURL)) return false;
    if (*services_.second.servicetype == '\0' || UPNPIGD_IsConnected(&urls_, &services_) == 1) return true;
    services_.first = services_.second;
    FreeUPNPUrls(&urls_);
    GetUPNPUrls(&urls_, &services_, url, 0);
    return is_on(gateway, urls_.controlURL);
  }

  int add(std::chrono::seconds lifetime) {
    const std::string port = std::to_string(port_);
    return UPNP_AddPortMapping(urls_.controlURL, service(), port.c_str(), port.c_str(), own_address_.data(),
                               "Spindrift relay", "UDP", nullptr, std::to_string(lifetime.count()).c_str());
  }

  void check(int result) const {
    if (result == UPNPCOMMAND_SUCCESS) return;
    if (result == kPortTaken)
      throw UserError{fmt::format("the router forwards UDP port {} to another machine", port_)};
    const char* words = strupnperror(result);
    throw UserError{
        fmt::format("UPnP failed with error {} ({})", result, words != nullptr ? words : "unknown")};
  }

  std::uint16_t port_;
  UPNPUrls urls_{};
  IGDdatas services_{};
  std::array<char, 64> own_address_{};
};

}  // namespace

std::unique_ptr<Router> find_upnp_router(const IpAddress& gateway, std::uint16_t port) {
  const std::optional<IpAddress> own = source_address_towards({gateway, port});
  if (!own) throw UserError{"this machine has no route to its gateway"};
  // The empty path keeps the library from asking a local discovery daemon.
  const std::unique_ptr<UPNPDev, decltype(&freeUPNPDevlist)> devices{
      upnpDiscover(kSearchMilliseconds, own->to_string().c_str(), "", UPNP_LOCAL_PORT_ANY, 0, kSearchHops,
                   nullptr),
      freeUPNPDevlist};
  int read = 0;
  for (const UPNPDev* each = devices.get(); each != nullptr && read < kMostDescriptions; each = each->pNext) {
    if (!is_on(gateway, each->descURL)) continue;
    ++read;
    auto router = std::make_unique<UpnpRouter>(port);
    if (router->read_description(gateway, each->descURL)) return router;
  }
  throw UserError{"the router does not answer UPnP"};
}

}  // namespace spindrift
