#pragma once

#include <optional>

#include "core/base/time.hpp"

namespace spindrift {

// What loop probes have shown about one stretch of path. Anyone may raise a suspicion, which starts a round
// of probes; only their results mark the stretch down or up.
class Health {
 public:
  // A stretch that counts as down until a probe, which is due at once, has come back.
  static Health unproven(Instant now);

  // A cell came in by this stretch.
  void on_traffic(Instant now) { last_heard_ = now; }
  void suspect(Instant now);

  // Whether a probe should leave now; if so, it is counted as sent.
  bool take_probe(Instant now, Duration timeout);
  [[nodiscard]] bool first_of_round() const { return sent_ == 1; }
  void on_echo(Instant now, bool in_time);
  // Ends a round whose time is up. Silence is blamed on the stretch only if the guard has been heard since
  // the round's last probe left; otherwise this node may simply be offline.
  void judge(Instant now, Instant guard_heard);
  void abandon_round();

  [[nodiscard]] Instant deadline() const { return std::min(next_probe_, verdict_at_); }
  [[nodiscard]] Instant last_heard() const { return last_heard_; }
  [[nodiscard]] std::optional<Instant> down_since() const { return down_since_; }

 private:
  [[nodiscard]] bool poor() const;

  Instant last_heard_ = kLongAgo;
  std::optional<Instant> down_since_;
  Duration retry_gap_{};

  Instant quiet_until_ = kLongAgo;
  Instant next_probe_ = kNever;
  Instant last_probe_{};
  Instant verdict_at_ = kNever;
  unsigned sent_ = 0;
  unsigned answered_ = 0;
  bool echoed_ = false;

  // Over recent rounds, to find a stretch that works but loses or delays too much.
  double recent_sent_ = 0;
  double recent_answered_ = 0;
};

}  // namespace spindrift
