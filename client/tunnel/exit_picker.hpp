#pragma once

#include "client/tunnel/exit_choice.hpp"
#include "core/base/time.hpp"

namespace spindrift {

// Which exit a persona uses. With `auto` it moves only within a small sample, so that whoever can make exits
// seem to fail cannot walk it through them until it comes to their own.
class ExitPicker {
 public:
  static constexpr std::size_t kSampleSize = 3;
  // How often an exit may give up its place, when every one in the sample has failed.
  static constexpr Duration kReplacementGap = 10min;

  ExitPicker(ExitChoice choice, bool wants_packets)
      : choice_{std::move(choice)}, wants_packets_{wants_packets} {}

  // The same exit for as long as it is listed. Null if none is, or if several have the chosen name.
  const Relay* current(const RelayTable& relays, Random& random);
  // Returns false if there is no other to move to.
  bool move_on(Instant now, const RelayTable& relays, Random& random);
  // For leaving an exit that may well work: only for one that carries as much, or with `for_more`, more.
  bool move_by_choice(Instant now, const Relay& from, bool for_more, const RelayTable& relays,
                      Random& random);
  void on_working() { failures_ = 0; }

  // A name gets its key when it is first found.
  [[nodiscard]] const ExitChoice& choice() const { return choice_; }
  [[nodiscard]] bool has_sampled(const VerifyKey& exit) const;

 private:
  bool draw(const RelayTable& relays, Random& random);
  [[nodiscard]] int fitness(const Relay& exit) const;

  ExitChoice choice_;
  bool wants_packets_;
  std::vector<VerifyKey> sample_;  // The one in use is first.
  std::size_t failures_ = 0;
  Instant next_replacement_ = kLongAgo;
};

}  // namespace spindrift
