#pragma once

#include <cstdint>

#include "core/base/time.hpp"

namespace spindrift {

struct QuotaSettings {
  enum class WhenLow : std::uint8_t { kSlow, kWithdraw };

  std::uint64_t bytes = 0;  // Sent and received together.
  unsigned reset_day = 1;   // At midnight UTC. A month without this day resets on its last.
  WhenLow when_low = WhenLow::kSlow;

  bool operator==(const QuotaSettings&) const = default;
};

struct QuotaCount {
  std::uint64_t bytes = 0;
  WallTime at{};  // The bytes belong to the month that this lies in.

  bool operator==(const QuotaCount&) const = default;
};

// A month's allowance of traffic, and what a relay must do to stay within it.
class Quota {
 public:
  enum class Level : std::uint8_t {
    kAmple,
    kSlowed,  // It goes on, under cap().
    kLow,     // It should see its paths off, and withdraw.
    kSpent,   // It must stop at once.
  };
  static constexpr double kLeastUsefulBitsPerSecond = 100'000;

  Quota(const QuotaSettings& settings, const QuotaCount& stored)
      : settings_{settings}, count_{stored}, stored_{stored} {}

  void add(WallTime now, std::uint64_t bytes);

  [[nodiscard]] Level level() const { return level_; }
  // In bits a second sent; zero unless it is slowed.
  [[nodiscard]] double cap() const { return cap_; }
  [[nodiscard]] const QuotaSettings& settings() const { return settings_; }
  [[nodiscard]] const QuotaCount& count() const { return count_; }
  // Known after the first add().
  [[nodiscard]] WallTime resets_at() const { return resets_at_; }

  // The stored count is kept ahead of the true one, by at most this, so that a crash forgets nothing.
  [[nodiscard]] std::uint64_t lead() const;
  [[nodiscard]] bool needs_storing() const;
  [[nodiscard]] QuotaCount to_store() const { return {count_.bytes + lead(), count_.at}; }
  void on_stored(const QuotaCount& stored) { stored_ = stored; }

 private:
  void find_month(WallTime now);
  Level judge();

  QuotaSettings settings_;
  QuotaCount count_;
  QuotaCount stored_;
  WallTime began_at_{};
  WallTime resets_at_{};
  Level level_ = Level::kAmple;
  double cap_ = 0;
};

}  // namespace spindrift
