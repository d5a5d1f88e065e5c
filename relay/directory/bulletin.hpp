#pragma once

#include "core/records/catalogue.hpp"
#include "core/records/messages.hpp"

namespace spindrift {

// Remembers when each part of the list and each descriptor last changed, so that only changes need be sent.
class Bulletin {
 public:
  void update(WallTime now, const Catalogue& catalogue);

  [[nodiscard]] bool has_news(WallTime now, const RelaysRequest& request) const;
  [[nodiscard]] Reply changes(WallTime now, const RelaysRequest& request) const;

 private:
  struct Entry {
    ListedRelay listing;
    WallTime listing_changed{};
    Descriptor::Ptr descriptor{};
    WallTime replaced{};  // By anything but a routine new onion key.
    Bytes patch{};        // From the descriptor before.
    WallTime patched{};
  };

  void update_list(const Catalogue& catalogue, WallTime stamp);
  static void update_descriptor(Entry& entry, const Descriptor::Ptr& descriptor, WallTime stamp);
  [[nodiscard]] Bytes list_since(WallTime since) const;

  std::map<VerifyKey, Entry> entries_;
  std::map<VerifyKey, WallTime> removed_;  // At most kMostRelays, and none from before complete_from_.
  WallTime complete_from_ = WallTime::max();
  RelayList header_;  // The list without its relays.
  Document document_{DocumentKind::kRelayList, {}};
  WallTime started_ = WallTime::max();
  WallTime list_changed_{};
  WallTime changed_{};
};

}  // namespace spindrift
