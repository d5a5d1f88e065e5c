#pragma once

#include "core/node/overlay.hpp"
#include "core/session/conduits.hpp"

namespace spindrift {

// A client's session with one exit, which it keeps asking whether it can forward.
class ExitCall {
 public:
  // With the gap between checks, a dead exit is known within 12 s.
  static constexpr Duration kSilence = 6s;

  enum class Condition : std::uint8_t {
    kOpening,
    kWorking,
    kCutOff,  // Nothing comes back, not even a probe, so the exit may be blameless.
    kSilent,
    kUnable,  // It says that it cannot forward, or has ended the session.
  };

  // `exit` must be one. The tree should keep apart from it.
  ExitCall(Instant now, Overlay& overlay, Relay exit, std::shared_ptr<Tree> tree, PacketHandler on_packet);
  ExitCall(const ExitCall&) = delete;
  ExitCall& operator=(const ExitCall&) = delete;

  Instant poll(Instant now);

  [[nodiscard]] Condition condition() const { return condition_; }
  [[nodiscard]] bool over() const { return session_.transport().closed(); }
  [[nodiscard]] unsigned restarts() const { return session_.restarts(); }
  // As last listed with a policy.
  [[nodiscard]] const Relay& exit() const { return exit_; }
  [[nodiscard]] const ExitPolicy& policy() const { return *exit_.descriptor->exit; }
  [[nodiscard]] Transport& transport() { return session_.transport(); }
  [[nodiscard]] Conduits& conduits() { return conduits_; }
  [[nodiscard]] std::size_t errands() const { return conduits_.size() - (checking_ ? 1 : 0); }
  [[nodiscard]] const TreeRoute& route() const { return route_; }

 private:
  void check(Instant now);
  [[nodiscard]] Condition judge(Instant now);

  Overlay& overlay_;
  Relay exit_;
  TreeRoute route_;
  Session session_;
  Condition condition_ = Condition::kOpening;
  std::optional<bool> able_;
  bool checking_ = false;
  Instant checked_;
  Instant next_check_ = kLongAgo;
  Instant reachable_since_ = kNever;
  Conduits conduits_;  // Last, since its destructor answers the check.
};

}  // namespace spindrift
