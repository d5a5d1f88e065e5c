#pragma once

#include <deque>
#include <list>
#include <map>

#include "core/session/lanes.hpp"

namespace spindrift {

// Carries packets that are neither resent nor held back for order. Flows take turns.
class Datagrams {
 public:
  static constexpr std::size_t kMostPacketSize = 65'535;
  static constexpr std::size_t kMostBytesToSend = std::size_t{2} << 20U;
  static constexpr std::size_t kMostBytesPartial = std::size_t{8} << 20U;
  // Long enough for a session to open; a packet that has waited longer is of no use to anyone.
  static constexpr Duration kLongestWait = 3s;

  explicit Datagrams(Budget& budget);

  // Returns false if there is no room for the packet.
  bool send(Instant now, FlowId flow, ByteView packet);
  [[nodiscard]] bool has_pending() const { return !turns_.empty(); }
  [[nodiscard]] std::size_t unsent() const { return sending_.used() - queues_.size() * kPieceOverhead; }
  void write(Instant now, Draft& draft);

  void receive(Instant now, const DatagramFrame& frame, const PacketHandler& deliver);

 private:
  struct Outgoing {
    Bytes bytes;
    Instant queued;
    std::uint32_t id;
    std::size_t sent = 0;
  };
  struct Queue {
    std::list<Outgoing> packets;
    std::size_t bytes = 0;
  };
  struct Partial {
    Bytes bytes;
    Instant began;
    std::size_t missing;
  };

  static bool write_part(Outgoing& packet, Draft& draft);
  void forget(std::map<std::uint32_t, Partial>::iterator partial);

  Allowance sending_;
  Allowance receiving_;
  std::map<FlowId, Queue> queues_;  // Each is charged like a piece.
  std::deque<FlowId> turns_;
  std::uint32_t next_id_ = 0;
  std::map<std::uint32_t, Partial> partials_;
};

}  // namespace spindrift
