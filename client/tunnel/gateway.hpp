#pragma once

#include "client/ip/flow_table.hpp"
#include "client/ip/redirects.hpp"
#include "client/tunnel/address_plan.hpp"
#include "core/session/transport.hpp"

namespace spindrift {

// Moves packets between the interface and a session, for both the calling and the hosting side.
class Gateway {
 public:
  // Where a packet from a session appears to come from, and where it goes.
  struct Addresses {
    IpAddress source;
    IpAddress destination;
    const Redirects* redirects = nullptr;
  };
  using Addressing = std::function<Addresses(bool ipv6, const Flow&)>;

  Gateway(Context& context, const AddressPlan& plan, PacketHandler write)
      : context_{context}, plan_{plan}, write_{std::move(write)} {}

  // The time of the input that is being handled.
  void set_time(Instant now) { now_ = now; }
  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] const AddressPlan& plan() const { return plan_; }

  void to_session(const IpPacket& packet, FlowTable& flows, Transport& transport);
  void from_session(ByteView carried, FlowTable& flows, const Transport& transport,
                    const Addressing& addressing);
  // Fails a local program's attempt at once.
  void refuse(const IpPacket& packet);

 private:
  Context& context_;
  const AddressPlan& plan_;
  PacketHandler write_;
  Instant now_{};
  Bytes buffer_;
  Bytes redirected_;
};

}  // namespace spindrift
