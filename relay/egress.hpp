#pragma once

#include <mutex>

#include "core/base/datagram_sink.hpp"
#include "core/base/drops.hpp"
#include "core/base/token_bucket.hpp"
#include "relay/fair_queue.hpp"

namespace spindrift {

// Makes one cap hold for several threads. Each books a short stretch of the cap's time whenever it has used
// up its last, so those that have something to send take turns.
class SharedCap {
 public:
  // Returns when the stretch ends, which is when its bytes may leave. Idle time is kept, up to `burst`.
  Instant book(Instant now, Duration stretch, Duration burst);

 private:
  std::mutex mutex_;
  Instant booked_until_ = kLongAgo;
};

// One thread's way out. Datagrams pass straight through until the bandwidth cap or the socket pushes back. A
// short queue is served in order, so that every session sees the same delay and can steer around it. Once it
// is long, the links that the datagrams came in by take turns, and those that keep it long are dropped from.
class Egress final : public DatagramSink {
 public:
  static constexpr std::size_t kMostQueued = 2048;

  // Zero means no cap.
  Egress(DatagramSink& socket, double bits_per_second, DropCounts& drops);

  void set_cap(Instant now, double bits_per_second);
  // From now on the cap is for all that share this together. Each must be given the same rate.
  void share_cap(SharedCap& shared) { shared_ = &shared; }
  // Does nothing, and returns false, if the datagram would have to wait.
  bool send_at_once(Instant now, const Endpoint& to, ByteView datagram);
  // Says when, and for which line, the next datagrams are sent.
  void begin(Instant now, std::size_t line) {
    now_ = now;
    line_ = line;
  }
  void send(const Endpoint& to, ByteView datagram) override;
  Instant poll(Instant now);

 private:
  bool may_send();
  bool has_credit();
  void transmit(const Endpoint& to, ByteView datagram);
  bool drops_early(const FairQueue::Item& item);

  DatagramSink& socket_;
  DropCounts& drops_;
  std::optional<TokenBucket> cap_;
  double bytes_per_second_ = 0;
  SharedCap* shared_ = nullptr;
  double credit_ = 0;  // Booked with the shared cap, in bytes.
  Instant credit_from_{};
  FairQueue queue_{kMostQueued};
  std::array<double, FairQueue::kLines> drop_debt_{};
  Instant now_{};
  std::size_t line_ = 0;
};

}  // namespace spindrift
