#pragma once

#include "core/cell/hop_keys.hpp"

namespace spindrift {

inline constexpr Duration kOnionKeyPeriod = 1h;
// Longer than any slot lives, so that a tail built just before a switch still works.
inline constexpr Duration kOnionKeyGrace = 5min;

// The public halves of a relay's onion keys, and when builders move from one to the other.
struct OnionSchedule {
  std::array<DhPublic, 2> keys{};  // Indexed by their bit.
  bool newer_bit = true;
  WallTime switch_at{};

  [[nodiscard]] OnionKey key(bool bit) const { return {keys[bit ? 1 : 0], bit}; }
  [[nodiscard]] OnionKey current(WallTime now) const {
    return key(now >= switch_at ? newer_bit : !newer_bit);
  }
  [[nodiscard]] WallTime ends_at() const { return switch_at + kOnionKeyPeriod; }
  // False after a restart, when nothing built for the earlier keys works any more.
  [[nodiscard]] bool continues(const OnionSchedule& earlier) const {
    return keys[0] == earlier.keys[0] || keys[1] == earlier.keys[1];
  }
};

// A relay's two live onion keys. They exist in memory only.
class OnionKeys {
 public:
  OnionKeys(WallTime now, Random& random);

  [[nodiscard]] const OnionSchedule& schedule() const { return schedule_; }
  [[nodiscard]] const DhSecret& secret(bool bit) const { return secrets_[bit ? 1 : 0]; }
  [[nodiscard]] WallTime rotates_at() const { return schedule_.switch_at + kOnionKeyGrace; }

  // Replaces the older key with one for the next period, and returns the bit of the key that it retired.
  bool rotate(WallTime now, Random& random);

 private:
  void generate(bool bit, Random& random);

  OnionSchedule schedule_;
  std::array<DhSecret, 2> secrets_;
};

}  // namespace spindrift
