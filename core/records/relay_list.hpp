#pragma once

#include "core/records/document.hpp"

namespace spindrift {

inline constexpr std::size_t kMostRelays = 20'000;

struct ListedRelay {
  static constexpr std::uint8_t kGuard = 1;
  static constexpr std::uint8_t kLeaving = 2;  // Still forwards, but is drawn for nothing new.
  static constexpr std::uint8_t kMeasured = 4;

  VerifyKey identity{};
  std::uint32_t weight =
      0;  // In kbit/s. Zero for a node that is listed only to be reached, such as an authority.
  std::uint8_t flags = 0;
  std::uint32_t family = 0;            // Zero for none.
  Endpoint address{IpAddress::v4(0)};  // Where the authorities reached it.

  [[nodiscard]] bool has(std::uint8_t flag) const { return (flags & flag) != 0; }
  bool operator==(const ListedRelay&) const = default;
};

// Zero for the empty name. Letter case does not count.
std::uint32_t family_id_of(std::string_view name);

// The relays that the authorities vouch for in one period.
struct RelayList {
  WallTime published{};
  WallTime expires{};
  std::vector<ListedRelay> relays;  // In the order of their identities.
  Bytes extension{};                // What a later version has added.

  [[nodiscard]] Bytes encode() const;
  static std::optional<RelayList> parse(ByteView body);

  [[nodiscard]] Document to_document() const { return {DocumentKind::kRelayList, encode()}; }
  // Empty unless a majority signed it.
  static std::optional<RelayList> verify(const Document& document, const Network& network);
};

// What turns any list from some time on into the newest. It travels under the newest's own signatures, which
// are checked on the result.
struct ListChanges {
  std::vector<VerifyKey> removed;
  RelayList changed;  // The newest list, with only its new and changed entries.

  [[nodiscard]] Bytes encode() const;
  static std::optional<ListChanges> parse(ByteView body);
  [[nodiscard]] RelayList applied_to(const RelayList& earlier) const;
};

}  // namespace spindrift
