#pragma once

#include "core/cell/tail.hpp"

namespace spindrift {

using BranchIndex = std::uint8_t;

// A session's way into the network. It knows paths; the session knows only tails and payloads.
class Carrier {
 public:
  enum class Kind : std::uint8_t {
    kBetweenHidden,  // Each end needs tails from the other.
    kToPublic,       // This end builds its own tails to the peer.
    kAtPublic,       // This end needs no tails of its own to be reached, and writes each reply whole.
    kAtExit,         // Likewise public, but it cannot know what it will have to send.
  };

  virtual ~Carrier() = default;

  [[nodiscard]] virtual Kind kind() const = 0;
  [[nodiscard]] bool is_public() const { return kind() == Kind::kAtPublic || kind() == Kind::kAtExit; }
  [[nodiscard]] virtual bool ready() const = 0;
  // Returns the branch that the cell left by.
  virtual BranchIndex send(Instant now, const Tail& tail, const Payload& payload) = 0;
  // A tail that leads to this end.
  virtual std::optional<Tail> issue_tail(Instant /*now*/, Lifetime /*lifetime*/) { return std::nullopt; }
  // A tail that leads to a public peer.
  virtual std::optional<Tail> deliver_tail(Instant /*now*/) { return std::nullopt; }
  // Goes up whenever tails that were issued may have stopped working.
  [[nodiscard]] virtual std::uint64_t breakages() const { return 0; }

  // What the session observes. It all rests on the peer's word, so it is a hint and never proof.
  virtual void on_round_trip(BranchIndex /*out*/, BranchIndex /*back*/, Duration /*time*/) {}
  virtual void on_outcome(BranchIndex /*out*/, bool /*lost*/) {}
  virtual void on_silence(Instant /*now*/) {}
};

}  // namespace spindrift
