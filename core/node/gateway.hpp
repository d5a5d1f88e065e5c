#pragma once

#include "core/ip/flow_table.hpp"
#include "core/ip/fragments.hpp"
#include "core/ip/redirects.hpp"
#include "core/session/transport.hpp"

namespace spindrift {

// Moves packets between the interface and a session, for a client, a service or an exit.
class Gateway {
 public:
  // Where a packet from a session appears to come from, and where it goes.
  struct Addresses {
    IpAddress source;
    IpAddress destination;
    const Redirects* redirects = nullptr;
  };
  using Addressing = std::function<Addresses(bool ipv6, const Flow&)>;

  static constexpr std::size_t kAnyWindow = ~std::size_t{0};

  Gateway(Context& context, PacketWriter write) : context_{context}, write_{std::move(write)} {}

  // The time of the input that is being handled.
  void set_time(Instant now) { now_ = now; }
  [[nodiscard]] Instant now() const { return now_; }

  // Like parse_ip(), but it gathers fragments and counts what it drops. Valid until the next call.
  std::optional<IpPacket> from_interface(ByteView bytes);

  // Each returns whether the packet was passed on. A TCP segment of an unknown connection is answered with a
  // reset. `most_window` limits what the other end of a TCP connection may send in return.
  bool to_session(const IpPacket& packet, FlowTable& flows, Transport& transport,
                  std::size_t most_window = kAnyWindow);
  bool from_session(ByteView carried, FlowTable& flows, Transport& transport, const Addressing& addressing);
  bool from_session(const Segment& segment, FlowTable& flows, Transport& transport,
                    const Addressing& addressing, std::size_t most_window = kAnyWindow);

  // Fails a local program's attempt at once.
  void refuse(const IpPacket& packet, UnreachableReason reason = UnreachableReason::kNoRoute);
  // Ends a local program's TCP connection at once. It does nothing for other packets.
  void reset(const IpPacket& packet);
  // Ends all of a session's connections, whose programs might otherwise wait for ever.
  void reset_all(FlowTable& flows, const Addressing& addressing);
  // Fails the peer's attempt at once.
  void refuse(const Segment& segment, Transport& transport, UnreachableReason reason);

 private:
  bool send_tcp(Segment segment, Flow& flow, bool hidden, Transport& transport, std::size_t most_window);
  bool send_carried(Protocol protocol, FlowId flow, Transport& transport);
  void answer(const Segment& segment, Transport& transport, UnreachableReason reason);
  bool write_tcp(const Segment& segment, const Addresses& addresses, Flow& flow, bool hidden,
                 std::size_t most_window);
  bool write_other(const Segment& segment, const Addresses& addresses, const Flow& flow, bool may_travel);
  bool drop(Drop reason);

  Context& context_;
  PacketWriter write_;
  Instant now_{};
  Bytes buffer_;
  Bytes borrowed_;  // By a segment that was redirected, or made here.
  Reassembler fragments_;
  Bytes reassembled_;
};

}  // namespace spindrift
