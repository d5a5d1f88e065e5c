#pragma once

#include "core/ip/flow_table.hpp"
#include "core/ip/redirects.hpp"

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

  Gateway(Context& context, PacketWriter write) : context_{context}, write_{std::move(write)} {}

  // The time of the input that is being handled.
  void set_time(Instant now) { now_ = now; }
  [[nodiscard]] Instant now() const { return now_; }

  void to_session(const IpPacket& packet, FlowTable& flows, Transport& transport);
  void from_session(ByteView carried, FlowTable& flows, const Transport& transport,
                    const Addressing& addressing);
  // Fails a local program's attempt at once.
  void refuse(const IpPacket& packet, UnreachableReason reason = UnreachableReason::kNoRoute);

 private:
  Context& context_;
  PacketWriter write_;
  Instant now_{};
  Bytes buffer_;
  Bytes redirected_;
};

}  // namespace spindrift
