#pragma once

#include "core/base/datagram_sink.hpp"
#include "core/base/drops.hpp"
#include "core/base/token_bucket.hpp"
#include "relay/fair_queue.hpp"

namespace spindrift {

// A relay's way out. Datagrams pass straight through until the bandwidth cap or the socket pushes back. A
// short queue is served in order, so that every session sees the same delay and can steer around it. Once it
// is long, the links that the datagrams came in by take turns, and those that keep it long are dropped from.
class Egress final : public DatagramSink {
 public:
  static constexpr std::size_t kMostQueued = 2048;

  // Zero means no cap.
  Egress(DatagramSink& socket, double bits_per_second, DropCounts& drops);

  void set_cap(Instant now, double bits_per_second);
  // Says when, and for which line, the next datagrams are sent.
  void begin(Instant now, std::size_t line) {
    now_ = now;
    line_ = line;
  }
  void send(const Endpoint& to, ByteView datagram) override;
  Instant poll(Instant now);

 private:
  bool may_send();
  void transmit(const Endpoint& to, ByteView datagram);
  bool drops_early(const FairQueue::Item& item);

  DatagramSink& socket_;
  DropCounts& drops_;
  std::optional<TokenBucket> cap_;
  FairQueue queue_{kMostQueued};
  std::array<double, FairQueue::kLines> drop_debt_{};
  Instant now_{};
  std::size_t line_ = 0;
};

}  // namespace spindrift
