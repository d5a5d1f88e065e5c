#pragma once

#include <filesystem>
#include <string>

#include "relay/host/quota.hpp"

namespace spindrift {

// A quota whose count is kept in a file.
class QuotaMeter {
 public:
  // `total` is the sockets' running total, here and below. A damaged file is a UserError.
  QuotaMeter(std::filesystem::path file, const QuotaSettings& settings, std::uint64_t total);

  // Writes the file if the count has overtaken it.
  void update(WallTime now, std::uint64_t total);
  // Writes the exact count, for an orderly stop.
  void settle(std::uint64_t total);
  void change(const QuotaSettings& settings);

  [[nodiscard]] const Quota& quota() const { return quota_; }
  // A count that cannot be kept is no limit, so the quota then passes for spent.
  [[nodiscard]] Quota::Level level() const {
    return failure_.empty() ? quota_.level() : Quota::Level::kSpent;
  }
  // Why the file could not be written; empty if it could.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  void store(const QuotaCount& count);

  std::filesystem::path file_;
  Quota quota_;
  std::uint64_t total_;
  std::string failure_;
  WallTime next_try_{};
};

}  // namespace spindrift
