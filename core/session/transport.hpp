#pragma once

#include "core/session/ack_tracker.hpp"
#include "core/session/congestion.hpp"
#include "core/session/context.hpp"
#include "core/session/datagrams.hpp"
#include "core/session/packet.hpp"
#include "core/session/recovery.hpp"
#include "core/session/streams.hpp"
#include "core/session/supply.hpp"

namespace spindrift {

// Decides what goes into each cell and when, and takes arriving ones apart. It can queue data before it has
// keys.
class Transport final : Recovery::Listener {
 public:
  Transport(Context& context, Carrier& carrier, bool initiator, PacketHandler on_packet);

  // For the handshake, whose messages hold the same plaintext as packets do.
  void write_greeting(Instant now, SpanWriter& out);
  void read_greeting(Instant now, const Contents& contents);
  bool send_unsealed(Instant now, const Payload& payload);
  void set_keys(Instant now, SessionId session, const TransportKeys& keys);
  void add_round_trip(Duration time) { recovery_.add_round_trip(time); }
  // Sends at once, even if there is nothing to say.
  void prod(Instant now);

  // Returns true if the packet was authentic.
  bool receive(Instant now, Payload& payload, BranchIndex branch);
  Instant poll(Instant now);
  // Tells the peer, if a tail is at hand. Nothing is sent or resent afterwards.
  void close(Instant now);

  // Both return false if the packet was dropped for want of room.
  bool send_ordered(FlowId flow, ByteView packet) { return lanes_.send(flow, packet); }
  bool send_unordered(Instant now, FlowId flow, ByteView packet) {
    return datagrams_.send(now, flow, packet);
  }
  Streams& streams() { return streams_; }

  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] Instant last_heard() const { return last_heard_; }
  [[nodiscard]] Instant last_data() const { return last_data_; }
  // Since when nothing that is in flight has been acknowledged.
  [[nodiscard]] Instant waiting_since() const { return recovery_.waiting_since(); }
  // From when on the peer counts as out of reach by the tails in stock, unless it is heard first.
  [[nodiscard]] Instant stalls_at() const;
  [[nodiscard]] Duration round_trip() const { return recovery_.round_trip(); }
  // How much a local sender should have outstanding to keep the session busy without a long queue.
  [[nodiscard]] std::size_t useful_window() const;

 private:
  struct Plan {
    bool probe = false;
    bool supply = false;
    bool data = false;
    bool ask = false;
    bool ack = false;
  };

  void on_acked(const SentPacket& packet) override;
  void on_lost(const SentPacket& packet) override;
  void on_round_trip(const SentPacket& packet, BranchIndex back, Duration time) override;

  bool apply(Instant now, PacketNumber number, const Frame& frame, BranchIndex branch);
  void notice_breakage(Instant now);
  [[nodiscard]] unsigned probes_affordable(unsigned most) const;
  void estimate_need(Instant now);
  // Zero until another round trip has passed.
  std::size_t sent_in_last_round(Instant now);
  [[nodiscard]] std::size_t unsent() const;
  [[nodiscard]] bool has_data() const;
  [[nodiscard]] bool may_send_data() const;
  [[nodiscard]] bool may_supply() const;
  [[nodiscard]] bool may_send_control() const;
  [[nodiscard]] bool must_ask() const;
  Plan plan(Instant now);
  bool send_next(Instant now);
  void fill(Instant now, const Plan& plan, Draft& draft);
  void write_data(Instant now, Draft& draft);
  void transmit(Instant now, const Tail& tail, Payload& payload, SentPacket record);
  [[nodiscard]] Instant deadline() const;

  Context& context_;
  Carrier& carrier_;
  PacketHandler on_packet_;
  std::optional<PacketCipher> cipher_;
  Contents contents_;
  AckTracker acks_;
  Recovery recovery_{*this};
  Congestion congestion_;
  Supply supply_;
  Lanes lanes_;
  Datagrams datagrams_;
  Streams streams_;

  bool closed_ = false;
  bool supplied_last_ = false;
  PacketNumber highest_received_ = 0;
  Instant last_heard_ = kLongAgo;
  Instant last_data_ = kLongAgo;
  Instant asked_sweep_ = kLongAgo;
  Instant round_began_ = kLongAgo;
  PacketNumber round_first_ = 0;
  Instant next_sweep_{};
  Instant next_ask_{};
  Duration ask_gap_{};
  unsigned probes_due_ = 0;
  unsigned supply_credit_ = 0;
  unsigned first_source_ = 0;
  std::uint64_t breakages_seen_;
  std::optional<PacketNumber> distrust_before_;  // Sent in every packet until one is acknowledged.
};

}  // namespace spindrift
