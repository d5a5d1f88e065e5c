#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace spindrift {

// Why input was thrown away. The names are part of the status JSON.
enum class Drop : std::uint8_t {
  kWrongSize,
  kBadLink,
  kBadKey,
  kBadMac,
  kExpired,
  kReplayed,
  kBadCommand,
  kUnknownRelay,
  kUnknownHandle,
  kFilterFull,
  kMissQueueFull,
  kCongested,
  kRateLimited,
  kNotReady,
  kUnknownAddress,
  kBadHandshake,
  kBadPayload,
  kBadRecord,
  kOverLimit,
  kBadPacket,
  kFiltered,
  kUnreachable,
  kSpoofed,
  kProhibited,
};

inline constexpr auto kDropNames = std::to_array<std::string_view>(
    {"wrong_size",   "bad_link",      "bad_key",         "bad_mac",       "expired",         "replayed",
     "bad_command",  "unknown_relay", "unknown_handle",  "filter_full",   "miss_queue_full", "congested",
     "rate_limited", "not_ready",     "unknown_address", "bad_handshake", "bad_payload",     "bad_record",
     "over_limit",   "bad_packet",    "filtered",        "unreachable",   "spoofed",         "prohibited"});
static_assert(kDropNames.size() == static_cast<std::size_t>(Drop::kProhibited) + 1);

class DropCounts {
 public:
  void count(Drop reason, std::uint64_t times = 1) { counts_[static_cast<std::size_t>(reason)] += times; }
  DropCounts& operator+=(const DropCounts& other) {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
    return *this;
  }
  [[nodiscard]] std::uint64_t operator[](Drop reason) const {
    return counts_[static_cast<std::size_t>(reason)];
  }

 private:
  std::array<std::uint64_t, kDropNames.size()> counts_{};
};

}  // namespace spindrift
