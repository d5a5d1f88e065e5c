#pragma once

#include "core/path/layers.hpp"

namespace spindrift {

struct Branch {
  VerifyKey outer{};
  std::shared_ptr<Stem> stem;  // Null while the outer has nowhere to hang.
  std::shared_ptr<Stem> home;  // Where it goes back to, after hanging elsewhere in an emergency.
  std::vector<Relay> relays;   // From the guard outward; empty if the branch cannot be built.
  Handle handle{};
  std::shared_ptr<Health> health = std::make_shared<Health>();
  bool usable = false;

  [[nodiscard]] bool reachable() const { return !relays.empty() && stem->link->up(); }
  [[nodiscard]] bool works() const { return reachable() && stem->works() && !health->down_since(); }
};

// A set of outers, each hung behind one stem so that it sees one inward neighbour while that works. A client
// has a tree for each session; a service has one, kept on disk, for all of its own.
class Tree {
 public:
  static constexpr std::size_t kOuters = 8;

  Tree(Layers& layers, bool with_middles, std::optional<VerifyKey> service = std::nullopt)
      : layers_{layers}, with_middles_{with_middles}, service_{service} {}

  // For a tree that may wait, so that it cannot use up the ration of those that should not.
  void leave_sets(double count) { sets_to_leave_ = count; }
  // For a session with an exit, which must not also be a relay of its branches if the network allows.
  void keep_apart_from(Relay exit) { exit_ = std::move(exit); }
  Instant poll(Instant now);

  [[nodiscard]] Layers& layers() const { return layers_; }
  [[nodiscard]] bool with_middles() const { return with_middles_; }
  // A branch keeps its index for as long as it keeps its outer.
  [[nodiscard]] std::span<const Branch> branches() const { return branches_; }
  [[nodiscard]] bool ready() const { return ready_; }
  // Whether the network was too small to keep the relays of every branch apart.
  [[nodiscard]] bool has_related_relays() const;
  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  // Goes up whenever a branch that was in use stops working.
  [[nodiscard]] std::uint64_t breakages() const { return breakages_; }

 private:
  Sample& outers() { return service_ ? layers_.outers_of(*service_) : own_outers_; }
  void review(Instant now);
  void maintain_outers(Instant now);
  [[nodiscard]] const Relay* draw_outer(const std::function<bool(const Relay&)>& acceptable) const;
  [[nodiscard]] Kinship closeness(const Stem& stem, const Relay& outer) const;
  void match_branches_to_outers();
  void hang_orphans(Instant now, bool urgent);
  // Returns true if it is no longer the path that it was.
  bool rebuild(Branch& branch);
  [[nodiscard]] std::uint64_t down_mask() const;

  Layers& layers_;
  bool with_middles_;
  std::optional<VerifyKey> service_;
  std::optional<Relay> exit_;
  Sample own_outers_;
  double sets_to_leave_ = 0;
  std::vector<Branch> branches_;
  bool ready_ = false;
  std::uint64_t generation_ = 0;
  std::uint64_t breakages_ = 0;
  std::optional<std::uint64_t> layers_generation_;
  std::uint64_t down_mask_ = 0;
  Instant next_draw_ = kNever;
  Instant next_replacement_ = kLongAgo;
};

}  // namespace spindrift
