#pragma once

#include <deque>
#include <functional>
#include <map>

#include "core/session/packet.hpp"

namespace spindrift {

// Makes packets wait for the exit's bandwidth cap. Sessions take turns, and TCP's windows keep the queues
// short, so that only a sender that ignores its window loses anything.
class Shaper {
 public:
  static constexpr std::size_t kMostBytesEach = std::size_t{4} << 20U;
  static constexpr std::size_t kMostBytes = std::size_t{64} << 20U;

  // If the cap has any room, charges the bytes (into debt, if need be) and returns `now`. Otherwise charges
  // nothing, and returns a later time at which to ask again.
  using Spend = std::function<Instant(Instant now, std::size_t bytes)>;
  enum class Way : std::uint8_t { kOut, kIn };
  using Release = std::function<void(SessionId, Way, ByteView)>;

  Shaper(Spend spend, Release release) : spend_{std::move(spend)}, release_{std::move(release)} {}

  // Zero means no cap.
  void set_rate(std::uint32_t kbit_per_second) { bytes_per_second_ = kbit_per_second * 125.0; }
  // True if a packet of this size need not wait, and has been charged.
  bool lets_pass(Instant now, std::size_t bytes);
  // False if there is no room. There is less for a packet that no window holds back.
  bool hold(SessionId session, Way way, ByteView packet, bool has_window);
  void forget(SessionId session);
  // The most that each of the session's TCP senders should have outstanding.
  [[nodiscard]] std::size_t window(SessionId session, Duration round_trip) const;

  void poll(Instant now);
  [[nodiscard]] Instant deadline() const { return turns_.empty() ? kNever : ready_at_; }

 private:
  struct Held {
    Way way;
    Bytes bytes;
  };
  struct Queue {
    std::deque<Held> packets;
    std::size_t bytes = 0;
    std::size_t credit = 0;
  };

  [[nodiscard]] std::size_t share_of(Duration time) const;
  bool pay(Instant now, std::size_t bytes);

  Spend spend_;
  Release release_;
  double bytes_per_second_ = 0;
  std::map<SessionId, Queue> queues_;
  std::deque<SessionId> turns_;
  std::size_t bytes_ = 0;
  Instant ready_at_ = kLongAgo;
};

}  // namespace spindrift
