#pragma once

#include <deque>
#include <functional>

#include "core/session/buffers.hpp"
#include "core/session/sent_packet.hpp"

namespace spindrift {

using FlowId = std::uint64_t;
using PacketHandler = std::function<void(ByteView)>;

// Carries packets reliably, in order within each flow. A flow keeps one of 256 lanes while it has anything
// unacknowledged, so a loss holds up no other; flows share lanes only when all are busy. Lanes take turns.
class Lanes {
 public:
  static constexpr std::size_t kMostPacketSize = 16'384;
  static constexpr std::size_t kMostBytesToSend = std::size_t{16} << 20U;
  static constexpr std::size_t kMostBytesEarly = std::size_t{24} << 20U;

  explicit Lanes(Budget& budget);

  // Returns false if the packet is too large or there is no room for it.
  bool send(FlowId flow, ByteView packet);
  [[nodiscard]] bool has_pending() const { return !turns_.empty(); }
  [[nodiscard]] std::size_t unsent() const { return unsent_; }
  void write(Draft& draft);
  void on_acked(const Chunk& chunk);
  void on_lost(const Chunk& chunk, bool twice = false);

  // Returns false if there is no room for the frame, which must then not be acknowledged.
  [[nodiscard]] bool receive(const LaneFrame& frame, const PacketHandler& deliver);

 private:
  static constexpr std::size_t kLanes = 256;
  static constexpr std::size_t kMostFlows = 4096;

  struct Outgoing {
    explicit Outgoing(Allowance& allowance) : buffer{allowance} {}
    SendBuffer buffer;
    std::vector<FlowId> flows;
    bool has_turn = false;
    unsigned losses = 0;  // Since the last acknowledgement.
  };
  struct Incoming {
    explicit Incoming(Allowance& allowance) : buffer{allowance} {}
    ReceiveBuffer buffer;
    Bytes partial;
  };

  std::uint8_t lane_for(FlowId flow);
  void give_turn(std::uint8_t lane);

  Allowance sending_;
  Allowance early_;
  Allowance partials_;
  std::deque<Outgoing> outgoing_;
  std::vector<std::uint8_t> idle_;
  std::map<FlowId, std::uint8_t> lane_of_;
  std::deque<std::uint8_t> turns_;
  std::size_t unsent_ = 0;
  std::map<std::uint8_t, Incoming> incoming_;
};

}  // namespace spindrift
