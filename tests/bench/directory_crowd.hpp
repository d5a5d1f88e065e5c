#pragma once

#include "tests/sim/model/relays.hpp"

namespace spindrift::sim {

// Brings a small network's list up to size, with relays that have keys and descriptors but no machine. They
// are marked as leaving, so every client must keep up with them and none draws them for a path.
class Crowd {
 public:
  // Each hour, this share of them is replaced, as many restart, and as many change their weight.
  static constexpr double kChurn = 0.03;

  // Returns when `size` relays are listed. The network's own relays must share one table.
  Crowd(RelayNetwork& network, std::size_t size);

  // Runs the world, and the crowd's life with it.
  void run_for(Duration duration);
  [[nodiscard]] std::size_t listed() const;

 private:
  struct Member {
    Identity identity;
    std::vector<Endpoint> addresses;
    OnionKeys keys;
    RelayRegistry::Record record{.capacity_kbit = 1000, .leaving = true};
  };

  Member newcomer(Duration age);
  void tick();
  void publish(Member& member);
  void tell(const RelayRegistry::Record& record);
  [[nodiscard]] WallTime wall() const { return true_time(network_.world.now()); }

  RelayNetwork& network_;
  Random& random_;
  std::vector<Member> members_;
  std::uint32_t arrivals_ = 0;
  std::size_t ticks_ = 0;
  Instant next_tick_;
};

}  // namespace spindrift::sim
