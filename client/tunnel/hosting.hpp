#pragma once

#include <list>

#include "client/tunnel/address_plan.hpp"
#include "core/node/gateway.hpp"
#include "core/node/service.hpp"

namespace spindrift {

using ConnectHandler = std::function<void(VisitorId, std::uint16_t port, std::unique_ptr<Conduit>)>;

struct ServiceOptions {
  IdentitySeed seed;
  std::string name;  // Empty for a service that is known only by its key and its addresses.
  PortPolicy ports;
  bool ipv6 = true;
  Redirects redirects{};
  // Set for a private service. An empty list admits nobody.
  std::optional<std::vector<DhPublic>> clients{};
  bool packets = true;          // False on a machine that has no interface.
  ConnectHandler on_connect{};  // For a visitor who asks for one of the TCP ports on a stream.
};

// The hosting side of the tunnel. Local programs see each visitor's session under an address chosen here.
class Hosting {
 public:
  class Hosted final : Service::Host {
   public:
    Hosted(Hosting& hosting, const ServiceOptions& options, std::uint32_t index);

    [[nodiscard]] const Service& service() const { return service_; }
    [[nodiscard]] const Claim& claim() const { return service_.publisher().claim(); }
    // Empty until there is a lease.
    [[nodiscard]] std::optional<IpAddress> ipv4() const;
    [[nodiscard]] const IpAddress& ipv6() const { return ipv6_; }
    [[nodiscard]] IpPrefix visitors(bool ipv6) const { return hosting_.plan_.visitors_of(index_, ipv6); }

   private:
    friend class Hosting;
    void on_packet(VisitorId visitor, ByteView packet) override;
    void on_connect(VisitorId visitor, std::uint16_t port, std::unique_ptr<Conduit> conduit) override;
    void on_left(VisitorId visitor) override;
    std::optional<std::uint32_t> free_number();
    void change(const ServiceOptions& options);

    Hosting& hosting_;
    PortPolicy ports_;
    Redirects redirects_;
    ConnectHandler on_connect_;
    Service service_;
    IpAddress ipv6_;
    std::uint32_t index_;
    std::uint32_t last_offset_;
    std::map<VisitorId, std::uint32_t> numbers_;
  };

  Hosting(Overlay& overlay, Gateway& gateway, const AddressPlan& plan)
      : overlay_{overlay}, gateway_{gateway}, plan_{plan} {}

  // Adds the service, or changes the one with its key. Visitors stay, unless its name or its privacy changes.
  // There is room for AddressPlan::kMostServices.
  const Hosted& put(const ServiceOptions& options);
  // Tells its visitors that their sessions are over.
  void remove(const VerifyKey& key);
  [[nodiscard]] const Hosted* find(const VerifyKey& key) const;

  void send(const IpPacket& packet, std::uint32_t visitor_number);
  Instant poll(Instant now);
  void close(Instant now);
  [[nodiscard]] const std::list<Hosted>& services() const { return services_; }

 private:
  struct Guest {
    Hosted* hosted;
    VisitorId id;
    FlowTable flows;
  };

  [[nodiscard]] std::uint32_t free_index() const;

  Overlay& overlay_;
  Gateway& gateway_;
  const AddressPlan& plan_;
  std::list<Hosted> services_;
  std::map<std::uint32_t, Guest> guests_;
  Bytes redirected_;
};

}  // namespace spindrift
