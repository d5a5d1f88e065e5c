#pragma once

#include "core/path/gauge.hpp"
#include "core/path/prober.hpp"
#include "core/path/profile.hpp"
#include "core/path/route.hpp"
#include "core/path/shares.hpp"

namespace spindrift {

// One session's use of a tree: each cell that it sends, and each tail that it issues, takes a random branch.
class TreeRoute final : public Route {
 public:
  struct Traffic {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
  };

  TreeRoute(std::shared_ptr<Tree> tree, const Profile& profile, PublicPeer peer = nullptr,
            Role role = Role::kDirectory);

  [[nodiscard]] Kind kind() const override { return peer_ ? Kind::kToPublic : Kind::kBetweenHidden; }
  [[nodiscard]] bool ready() const override { return tree_->ready(); }
  BranchIndex send(Instant now, const Tail& tail, const Payload& payload) override;
  std::optional<Tail> issue_tail(Instant now, Lifetime lifetime) override;
  std::optional<Tail> deliver_tail(Instant now) override;
  [[nodiscard]] std::uint64_t breakages() const override { return tree_->breakages(); }
  void on_round_trip(BranchIndex out, BranchIndex back, Duration time) override;
  void on_outcome(BranchIndex out, bool lost) override;
  void on_silence(Instant now) override;
  Instant poll(Instant now) override;

  // What a handshake through the tails issued from now on must pay.
  void set_price(std::uint8_t bits) { price_ = bits; }
  [[nodiscard]] std::uint8_t price() const { return price_; }
  // Probes the branch that has gone longest without a sign of life.
  void check_quietest(Instant now);

  [[nodiscard]] const Tree& tree() const { return *tree_; }
  [[nodiscard]] double share(BranchIndex branch) const { return shares_.share(branch); }
  [[nodiscard]] Traffic traffic(BranchIndex branch) const { return traffic_[branch]; }
  // Of the packets that left by the branch, to the peer and back.
  [[nodiscard]] const Gauge& gauge(BranchIndex branch) const { return gauges_[branch]; }
  [[nodiscard]] std::optional<Duration> round_trip() const { return round_trip_; }

 private:
  BranchIndex draw_branch();
  std::optional<KeyedHops> hops(Instant now, Section section, const Branch& branch, Lifetime lifetime);
  bool receive(Instant now, Arrival& arrival);
  void look_for_suspects(Instant now);
  [[nodiscard]] Duration expected_round_trip() const { return round_trip_.value_or(600ms); }

  std::shared_ptr<Tree> tree_;
  Uplink& uplink_;
  double extra_hop_chance_;
  PublicPeer peer_;
  Role role_;
  KeyRing keys_;
  Shares shares_;
  Mailbox mailbox_;
  Prober prober_;

  std::optional<std::uint64_t> tree_generation_;
  std::optional<Duration> round_trip_;
  std::array<Traffic, Tree::kOuters> traffic_{};
  std::array<Gauge, Tree::kOuters> gauges_{};
  std::uint64_t received_ = 0;
  std::array<std::uint64_t, Tree::kOuters> received_when_heard_{};
  Instant next_adjustment_ = kLongAgo;
  bool calibrated_ = false;
  std::uint8_t price_ = 0;
};

}  // namespace spindrift
