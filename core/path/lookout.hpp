#pragma once

#include "core/path/gauge.hpp"
#include "core/path/key_ring.hpp"

namespace spindrift {

// Finds out whether this node's paths carry cells, by a slow beat of loop probes on a tree that no peer sees.
//
// It only looks. Unlike a Prober's, its probes mark nothing down, so whoever drops them cannot move a relay.
class Lookout {
 public:
  // Counted from when the probe left, so that holding one back gains nothing.
  static constexpr Duration kProofLasts = 19s;

  struct Record {
    Gauge gauge{};
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    unsigned lost_in_a_row = 0;
    Instant last_sent = kLongAgo;
  };

  Lookout(std::shared_ptr<Tree> tree, double key_reuse);
  Lookout(const Lookout&) = delete;
  Lookout& operator=(const Lookout&) = delete;

  Instant poll(Instant now);

  [[nodiscard]] bool verified(Instant now) const;
  [[nodiscard]] bool was_ever_verified() const { return proof_ != kLongAgo; }
  // It has tried about every branch since the last probe that came back, and that no longer counts.
  [[nodiscard]] bool in_vain(Instant now) const { return unanswered_ >= Tree::kOuters && !verified(now); }
  [[nodiscard]] const Tree& tree() const { return *tree_; }
  [[nodiscard]] const Record& record(BranchIndex branch) const { return records_[branch]; }
  // The part of the probes that the branch gets.
  [[nodiscard]] double share(BranchIndex branch) const;

 private:
  struct Outstanding {
    std::uint64_t number;
    BranchIndex branch;
    Instant sent;
  };

  void follow_tree(Instant now);
  [[nodiscard]] bool is_unknown(BranchIndex branch) const;
  [[nodiscard]] std::optional<BranchIndex> choose() const;
  void send(Instant now, BranchIndex index);
  bool on_echo(Instant now, const Arrival& arrival);
  [[nodiscard]] Duration usual_gap() const;

  std::shared_ptr<Tree> tree_;
  Uplink& uplink_;
  KeyRing keys_;
  Mailbox mailbox_;
  std::array<Record, Tree::kOuters> records_{};
  std::deque<Outstanding> outstanding_;  // No more than leave within one timeout.
  std::uint64_t next_number_ = 0;
  std::uint64_t tree_generation_ = 0;
  std::size_t reachable_ = 0;
  std::size_t unanswered_ = 0;
  Duration last_loop_{};
  Instant last_probe_ = kLongAgo;
  Instant next_probe_ = kNever;
  Instant proof_ = kLongAgo;
};

}  // namespace spindrift
