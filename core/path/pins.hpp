#pragma once

#include "core/records/relay_table.hpp"

namespace spindrift {

// A relay that a node has chosen and keeps to.
struct Pin {
  VerifyKey identity{};
  WallTime expires{};
  WallTime last_listed{};
  bool operator==(const Pin&) const = default;
};

// The relays that one position may ever use, in order of preference. Failures never change it: a relay
// leaves only when its time is up or the authorities have long stopped listing it.
using Sample = std::vector<Pin>;

struct SampleRules {
  std::size_t listed;  // How many listed relays it should hold.
  std::size_t most;
  Duration least_life;
  Duration most_life;
  Duration unlisted_life;
};

// `draw` yields a further relay for the sample, or null.
void maintain(Sample& sample, const SampleRules& rules, const RelayTable& relays, WallTime now,
              Random& random, const std::function<const Relay*()>& draw);
bool holds(const Sample& sample, const Relay& relay);

// All of a node's choices that outlast the process.
struct PinnedRelays {
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20U;

  Sample guards;
  std::map<VerifyKey, Sample> middles;  // By guard.
  std::map<VerifyKey, Sample> outers;   // By service.

  [[nodiscard]] Bytes encode() const;
  static std::optional<PinnedRelays> parse(ByteView bytes);
  bool operator==(const PinnedRelays&) const = default;
};

}  // namespace spindrift
