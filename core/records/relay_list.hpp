#pragma once

#include "core/records/document.hpp"

namespace spindrift {

inline constexpr std::size_t kMostRelays = 20'000;

struct ListedRelay {
  static constexpr std::uint8_t kGuard = 1;

  VerifyKey identity{};
  std::uint32_t weight = 0;  // Zero for a node that is listed only to be reached, such as an authority.
  std::uint8_t flags = 0;
  std::uint32_t family = 0;  // Zero for none.
  bool operator==(const ListedRelay&) const = default;
};

// The relays that the authorities vouch for in one period.
struct RelayList {
  WallTime published{};
  WallTime expires{};
  std::vector<ListedRelay> relays;

  [[nodiscard]] Document to_document() const;
  // Empty unless a majority signed it.
  static std::optional<RelayList> verify(ByteView document, const Network& network);
};

}  // namespace spindrift
