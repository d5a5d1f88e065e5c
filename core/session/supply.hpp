#pragma once

#include "core/session/sent_packet.hpp"
#include "core/session/tail_stock.hpp"

namespace spindrift {

// Keeps each end in tails. Every packet says how many its sender lacks; the other end owes that many, less
// those that are already on their way. Nothing is counted cumulatively, so no loss can make the two drift.
class Supply {
 public:
  Supply(Carrier& carrier, Budget& budget) : carrier_{carrier}, stock_{budget} {}

  // Our own stock.
  [[nodiscard]] TailStock& stock() { return stock_; }
  [[nodiscard]] std::size_t available() const;
  // Of those, the ones that the peer has not cast doubt on.
  [[nodiscard]] std::size_t trusted() const { return available() - stock_.doubtful(); }
  std::optional<Tail> take(Instant now, WallTime wall, bool urgent);
  // `cells` is about how many we mean to send in the next round trip.
  void set_need(Instant now, std::size_t cells, bool active);
  [[nodiscard]] std::size_t lacking() const;

  // The peer's.
  void on_peer_lacks(std::size_t count) { peer_lacks_ = count; }
  [[nodiscard]] std::size_t owed() const;
  // Adds as many of `count` tails as fit.
  void write(Instant now, std::size_t count, Draft& draft);
  void on_left_flight(const SentPacket& packet) { in_flight_ -= packet.tails; }
  void on_sent(const SentPacket& packet);
  void on_tail_spent() { earned_ = std::min(earned_ + kTailsPerCell, TailStock::kMostTails); }

 private:
  Carrier& carrier_;
  TailStock stock_;
  std::size_t need_ = 0;
  Instant need_decays_at_{};
  bool active_ = true;
  std::size_t peer_lacks_ = 0;
  std::size_t in_flight_ = 0;
  // A hidden peer pays a tail for every cell of supply. A public one pays nothing, so it gets only what it
  // earns by using tails up; otherwise it could make us flood.
  std::size_t earned_ = 16 * kTailsPerCell;
};

}  // namespace spindrift
