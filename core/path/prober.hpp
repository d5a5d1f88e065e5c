#pragma once

#include "core/path/key_ring.hpp"
#include "core/path/tree.hpp"

namespace spindrift {

// Sends the loop probes that a tree's Health records ask for: cells to this node itself, out by the stretch
// under test and back by another. They use a session's own keys, so to a relay they are that session's data.
class Prober {
 public:
  Prober(Tree& tree, KeyRing& keys);
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;
  ~Prober();

  // Starts a round on the branch and, unless traffic vouches for it, on its stem.
  void suspect(Instant now, const Branch& branch, Duration round_trip);
  Instant poll(Instant now, Duration round_trip);

 private:
  static constexpr std::size_t kMostOutstanding = 128;

  struct Stretch {
    const Stem* stem;
    std::span<const Relay> relays;
    std::shared_ptr<Health> health;
  };
  struct Outstanding {
    std::uint64_t number;
    Instant sent;
    Instant late_after;
    std::shared_ptr<Health> out;
    std::shared_ptr<Health> back;
  };

  Instant serve(Instant now, const Stretch& stretch, Duration round_trip);
  [[nodiscard]] Stretch way_back(Instant now, const Stretch& out, Duration round_trip) const;
  void send(Instant now, const Stretch& out, const Stretch& back, Duration timeout);
  bool on_echo(Instant now, const Arrival& arrival);

  Tree& tree_;
  KeyRing& keys_;
  Mailbox mailbox_;
  std::deque<Outstanding> outstanding_;
  std::uint64_t next_number_ = 0;
};

}  // namespace spindrift
