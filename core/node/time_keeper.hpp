#pragma once

#include <map>

#include "core/base/token_bucket.hpp"
#include "core/records/network.hpp"
#include "core/session/context.hpp"

namespace spindrift {

// Sets a node's clock from what others say the time is.
class TimeKeeper {
 public:
  enum class Kind : std::uint8_t {
    kClient,
    kRelay,      // Its clock must never step back.
    kAuthority,  // It goes by its machine's clock, and listens to nobody.
  };

  TimeKeeper(Context& context, const Network& network, Kind kind);

  // Taken as it is: there is nothing yet to check it against.
  void on_guard_time(Instant now, WallTime time);
  // From an attachment to an authority. It sets the clock once a majority agrees.
  void on_greeting(Instant now, const Authority& authority, WallTime time);
  // The median of these corrects drift.
  void on_signed_time(Instant now, const Authority& authority, WallTime time);

 private:
  // From the monotonic clock to each authority's time.
  using Offsets = std::map<VerifyKey, Duration>;

  [[nodiscard]] std::vector<WallTime> times_by(Instant now, const Offsets& offsets) const;
  void start(Instant now, WallTime time);
  void set(Instant now, WallTime time);

  Context& context_;
  const Network& network_;
  Kind kind_;
  Offsets greetings_;
  Offsets signed_;
  TokenBucket correction_;  // In seconds.
};

}  // namespace spindrift
