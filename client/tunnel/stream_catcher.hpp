#pragma once

#include <map>

#include "client/tunnel/address_plan.hpp"
#include "core/ip/packet.hpp"
#include "core/session/conduits.hpp"

namespace spindrift {

// Turns local TCP flows into conduits, for peers that take no packets. It holds a SYN until the peer has
// answered, and then readdresses the flow so that the kernel connects it to a listener on the interface.
class StreamCatcher {
 public:
  static constexpr std::size_t kMostFlows = 8192;

  // The last argument may be called at once, or after the catcher is gone.
  using Dial = std::function<void(const IpAddress& destination, std::uint16_t port, ErrandDone)>;

  StreamCatcher(Context& context, const AddressPlan& plan, PacketWriter write, Dial dial);
  StreamCatcher(const StreamCatcher&) = delete;
  StreamCatcher& operator=(const StreamCatcher&) = delete;

  // Flows are refused while this is 0.
  void set_listener(std::uint16_t port) { listener_ = port; }
  // True if the packet was from the listener, and has been dealt with.
  bool take_return(Instant now, const IpPacket& packet);
  void catch_packet(Instant now, const IpPacket& packet);
  // The conduit for a connection that the listener has accepted. Null if `peer` is not one of ours.
  std::unique_ptr<Conduit> claim(const Endpoint& peer);
  Instant poll(Instant now);

 private:
  using Ends = std::pair<Endpoint, Endpoint>;  // The program's, and where it thinks that it is connected.
  struct Caught {
    Ends ends;
    Instant expires;
    std::uint64_t serial = 0;
    Bytes syn{};  // While the peer has not answered.
    std::uint32_t first_sequence = 0;
    std::uint16_t segment_size = 0;
    std::unique_ptr<Conduit> conduit{};  // From then until it is claimed.
    bool claimed = false;
    bool program_ended = false;
    bool listener_ended = false;
  };
  using Flows = std::map<std::uint16_t, Caught>;  // By the port from which the listener sees them come.

  void begin(const IpPacket& syn, const Ends& ends);
  void on_answer(std::uint16_t port, std::uint64_t serial, ErrandAnswer::Status status,
                 std::unique_ptr<Conduit> conduit);
  void note(Caught& flow, const Segment& segment, bool& side_ended) const;
  void to_listener(const Segment& segment, std::uint16_t port);
  void write(const Segment& segment, const Endpoint& from, const Endpoint& to, std::uint16_t segment_size);
  void refuse(const IpPacket& packet, ErrandAnswer::Status status);
  void reset(const IpPacket& packet);
  Flows::iterator forget(Flows::iterator flow);

  Context& context_;
  const AddressPlan& plan_;
  PacketWriter write_;
  Dial dial_;
  std::uint16_t listener_ = 0;
  Flows flows_;
  std::map<Ends, std::uint16_t> ports_;
  std::uint16_t last_port_ = 0;
  std::uint64_t last_serial_ = 0;
  Instant now_{};
  Instant next_sweep_{};
  Bytes packet_;
  std::shared_ptr<StreamCatcher*> self_ = std::make_shared<StreamCatcher*>(this);
};

}  // namespace spindrift
