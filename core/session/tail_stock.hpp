#pragma once

#include <deque>

#include "core/base/budget.hpp"
#include "core/session/frames.hpp"

namespace spindrift {

// The tails that the peer has given us. Each packet that we send uses one up.
class TailStock {
 public:
  static constexpr std::size_t kMostTails = 16'384;

  explicit TailStock(Budget& budget);

  // Tails beyond the bound, or with no life left, are ignored.
  void add(WallTime now, ByteView encoded, PacketNumber came_in);
  // `urgent` takes the newest, which is the likeliest to work. Otherwise those nearest to expiry go first.
  std::optional<Tail> take(WallTime now, bool urgent);
  // From the next sweep on, the tails that came before this packet are only a last resort. Returns false if
  // that is no news.
  bool distrust(PacketNumber before);
  void sweep(WallTime now);

  [[nodiscard]] std::size_t size() const { return fresh_.size() + ageing_.size() + doubtful_.size(); }
  // Those that need no replacement yet.
  [[nodiscard]] std::size_t fresh() const { return fresh_.size(); }
  [[nodiscard]] std::size_t doubtful() const { return doubtful_.size(); }
  // How many fresh ones there is room for.
  [[nodiscard]] std::size_t most_wanted() const;

 private:
  struct Held {
    Tail tail;
    PacketNumber came_in;
  };

  Allowance allowance_;
  std::deque<Held> fresh_;
  std::deque<Held> ageing_;
  std::deque<Held> doubtful_;
  PacketNumber trusted_from_ = 0;
};

}  // namespace spindrift
