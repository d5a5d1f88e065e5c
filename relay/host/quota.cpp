#include "relay/host/quota.hpp"

#include <algorithm>

namespace spindrift {
namespace {

namespace chrono = std::chrono;

// Shares of the quota. The last is left for what others send before they learn that the relay has gone.
constexpr double kSlowFrom = 0.90;
constexpr double kLeaveFrom = 0.98;
constexpr double kSpentFrom = 0.99;

constexpr std::uint64_t kLeastLead = 100'000;
constexpr std::uint64_t kMostLead = 1'000'000'000;

WallTime reset_in(chrono::year_month month, unsigned day) {
  return chrono::sys_days{month / std::min(chrono::day{day}, (month / chrono::last).day())};
}

}  // namespace

void Quota::add(WallTime now, std::uint64_t bytes) {
  if (now < began_at_ || now >= resets_at_) find_month(now);
  if (count_.at < began_at_) {
    count_.bytes = 0;
    level_ = Level::kAmple;
  }
  count_ = {count_.bytes + bytes, now};
  level_ = judge();
  if (level_ != Level::kSlowed) cap_ = 0;
}

void Quota::find_month(WallTime now) {
  const chrono::year_month_day today{chrono::floor<chrono::days>(now)};
  chrono::year_month month = today.year() / today.month();
  if (now < reset_in(month, settings_.reset_day)) month -= chrono::months{1};
  began_at_ = reset_in(month, settings_.reset_day);
  resets_at_ = reset_in(month + chrono::months{1}, settings_.reset_day);
}

Quota::Level Quota::judge() {
  const auto limit = static_cast<double>(settings_.bytes);
  const auto used = static_cast<double>(count_.bytes);
  if (used >= kSpentFrom * limit) return Level::kSpent;
  if (settings_.when_low == QuotaSettings::WhenLow::kWithdraw)
    return used >= kLeaveFrom * limit ? Level::kLow : Level::kAmple;
  if (used < kSlowFrom * limit) return Level::kAmple;

  // A relay receives as much as it sends, so half of what is left may go out.
  const double even = (kSpentFrom * limit - used) / 2 * 8 / seconds_of(resets_at_ - count_.at);
  // Every change is news for the whole network, so there is slack both in coming back and in the cap.
  if (even < kLeastUsefulBitsPerSecond * (level_ == Level::kLow ? 2 : 1)) return Level::kLow;
  if (cap_ > even || cap_ < 0.7 * even) cap_ = 0.9 * even;
  return Level::kSlowed;
}

std::uint64_t Quota::lead() const { return std::clamp(settings_.bytes / 1000, kLeastLead, kMostLead); }

bool Quota::needs_storing() const { return stored_.at < began_at_ || count_.bytes > stored_.bytes; }

}  // namespace spindrift
