#pragma once

#include "relay/forwarding_worker.hpp"
#include "tests/bench/relay_traffic.hpp"

namespace spindrift {

// Stands for a socket.
struct CountingSink final : DatagramSink {
  void send(const Endpoint& /*to*/, ByteView /*datagram*/) override { ++sent; }

  std::size_t sent = 0;
};

// What the threads of a relay with no cap share, at RelayTraffic::kNow.
struct StagedRelay {
  StagedRelay() { commons.clock.set({}, RelayTraffic::kNow); }

  ChaChaRandom random;
  CountingSink sink;
  DropCounts drops;
  Gate gate;
  ForwardingCommons commons{
      .peeling{RelayTraffic::kNow, PeelerLimits::for_rate(0), random},
      .clients{Identity{IdentitySeed::generate(random)}.noise, random, sink, drops, gate},
      .line_hash = ShortHash{random},
      .gate = gate};
};

// What the benchmark times: all that a relay's thread does between reading datagrams and sending them.
class RelayStage {
 public:
  explicit RelayStage(ForwardingCommons& commons)
      : worker_{commons, sink_, std::make_unique<ChaChaRandom>()} {}

  // Works in place, and returns how many cells have left.
  std::size_t forward(std::span<Arrival> arrivals) {
    datagrams_.clear();
    for (Arrival& arrival : arrivals) datagrams_.push_back({arrival.from->listing.address, arrival.bytes});
    worker_.receive(kFrozen, datagrams_);
    while (worker_.poll(kFrozen) <= kFrozen) {
    }
    return std::exchange(sink_.sent, 0);
  }

 private:
  static constexpr Instant kFrozen{};

  CountingSink sink_;
  ForwardingWorker worker_;
  std::vector<Received> datagrams_;
};

}  // namespace spindrift
