#pragma once

#include <deque>

#include "core/session/sent_packet.hpp"

namespace spindrift {

// Finds out what became of each packet sent. As in RFC 8985, a packet is lost once a later one has been
// acknowledged and it is overdue by more than the reordering that the paths have shown; here that can be a
// large part of a round trip.
class Recovery {
 public:
  static constexpr std::size_t kMostRecords = 32'768;

  class Listener {
   public:
    virtual ~Listener() = default;
    // The packet's state is still what it was before the acknowledgement.
    virtual void on_acked(const SentPacket& packet) = 0;
    virtual void on_lost(const SentPacket& packet) = 0;
    virtual void on_round_trip(const SentPacket& packet, BranchIndex back, Duration time) = 0;
  };

  explicit Recovery(Listener& listener) : listener_{listener} {}

  [[nodiscard]] PacketNumber next_number() const { return first_ + log_.size(); }
  void on_sent(const SentPacket& packet);
  void on_ack(Instant now, const AckFrame& ack, BranchIndex back);
  void add_round_trip(Duration time);

  // Declares what is overdue lost. Returns true if the peer has been silent so long that it must be probed.
  bool poll(Instant now);
  [[nodiscard]] Instant deadline() const;
  // The paths have changed, so the next probe should not wait.
  void hurry(Instant now);

  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }
  [[nodiscard]] Duration round_trip() const { return smoothed_; }
  [[nodiscard]] Duration probe_timeout() const;
  // Since when packets have been in flight with none acknowledged.
  [[nodiscard]] Instant waiting_since() const { return in_flight_ > 0 ? waiting_since_ : kNever; }

 private:
  SentPacket& record(PacketNumber number) { return log_[number - first_]; }
  std::uint64_t& awaited(PacketNumber number) { return awaited_[number / 64 % awaited_.size()]; }
  void settle(Instant now, PacketNumber number);
  void lose_oldest();
  void skip_settled();
  void forget_front();
  [[nodiscard]] Instant loss_time() const;

  Listener& listener_;
  std::deque<SentPacket> log_;
  PacketNumber first_ = 0;
  PacketNumber oldest_in_flight_ = 0;
  // The packets whose acknowledgement would be news.
  std::array<std::uint64_t, 2 * kMostRecords / 64> awaited_{};
  std::size_t in_flight_ = 0;

  bool measured_ = false;
  Duration smoothed_ = 500ms;
  Duration deviation_ = 125ms;

  std::optional<PacketNumber> latest_acked_;
  Duration latest_acked_took_{};
  Duration reordering_ = 250ms;
  Instant reordering_decays_at_{};

  Instant waiting_since_{};
  Instant probe_at_ = kNever;
  unsigned probes_ = 0;
};

}  // namespace spindrift
