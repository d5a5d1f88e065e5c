#include <natpmp.h>
#include <poll.h>

#include "core/base/user_error.hpp"
#include "core/runtime/clock.hpp"
#include "relay/host/router.hpp"

namespace spindrift {
namespace {

// Time for three tries. The library alone would go on for two minutes.
constexpr Duration kPatience = 1500ms;
constexpr int kPollMilliseconds = 50;

const char* explain(int error) {
  switch (error) {
    case NATPMP_ERR_CANNOTGETGATEWAY:
      return "this machine has no default gateway";
    case NATPMP_ERR_NOTAUTHORIZED:
      return "the router refuses NAT-PMP";
    case NATPMP_ERR_NETWORKFAILURE:
      return "the router says by NAT-PMP that it has no public address";
    case NATPMP_ERR_OUTOFRESOURCES:
      return "the router has no room for another NAT-PMP mapping";
    default:
      return "the router does not answer NAT-PMP";
  }
}

// Each question has a socket of its own, so that a late answer cannot pass for the next.
class Exchange {
 public:
  explicit Exchange(const std::optional<IpAddress>& gateway) {
    const int error = initnatpmp(&state_, gateway ? 1 : 0, gateway ? htonl(gateway->v4_value()) : 0);
    if (error == 0) return;
    closenatpmp(&state_);
    throw UserError{explain(error)};
  }
  ~Exchange() { closenatpmp(&state_); }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  [[nodiscard]] IpAddress gateway() const { return IpAddress::v4(ntohl(state_.gateway)); }

  IpAddress ask_address() {
    sendpublicaddressrequest(&state_);
    return IpAddress::v4(ntohl(await(NATPMP_RESPTYPE_PUBLICADDRESS).pnu.publicaddress.addr.s_addr));
  }

  auto ask_mapping(std::uint16_t port, std::uint16_t external_port, std::chrono::seconds lifetime) {
    sendnewportmappingrequest(&state_, NATPMP_PROTOCOL_UDP, port, external_port,
                              static_cast<std::uint32_t>(lifetime.count()));
    return await(NATPMP_RESPTYPE_UDPPORTMAPPING).pnu.newportmapping;
  }

 private:
  natpmpresp_t await(int type) {
    natpmpresp_t response{};
    int result = NATPMP_TRYAGAIN;
    for (const Instant end = monotonic_now() + kPatience;
         result == NATPMP_TRYAGAIN && monotonic_now() < end;) {
      pollfd readable{.fd = state_.s, .events = POLLIN};
      poll(&readable, 1, kPollMilliseconds);
      result = readnatpmpresponseorretry(&state_, &response);
    }
    if (result != 0 || response.type != type) throw UserError{explain(result)};
    return response;
  }

  natpmp_t state_{};
};

class NatPmpRouter final : public Router {
 public:
  NatPmpRouter(const IpAddress& gateway, std::uint16_t port)
      : gateway_{gateway}, port_{port}, external_port_{port} {}

  [[nodiscard]] std::string_view protocol() const override { return "nat-pmp"; }

  Lease map() override {
    const IpAddress address = Exchange{gateway_}.ask_address();
    const auto granted = Exchange{gateway_}.ask_mapping(port_, external_port_, kWantedLifetime);
    if (granted.mappedpublicport == 0 || granted.lifetime == 0)
      throw UserError{explain(NATPMP_ERR_NOTAUTHORIZED)};
    external_port_ = granted.mappedpublicport;
    return {{address, external_port_}, std::chrono::seconds{granted.lifetime}};
  }

  void unmap() override { Exchange{gateway_}.ask_mapping(port_, 0, 0s); }

 private:
  IpAddress gateway_;
  std::uint16_t port_;
  std::uint16_t external_port_;
};

}  // namespace

IpAddress default_gateway() { return Exchange{std::nullopt}.gateway(); }

std::unique_ptr<Router> find_natpmp_router(const IpAddress& gateway, std::uint16_t port) {
  return std::make_unique<NatPmpRouter>(gateway, port);
}

}  // namespace spindrift
