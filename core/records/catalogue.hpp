#pragma once

#include <set>

#include "core/records/relay_table.hpp"

namespace spindrift {

// The newest list and descriptors that a node has checked, from whichever authorities they came.
class Catalogue {
 public:
  // A whole list, or changes to the one held. Returns false if it is forged, expired or does not fit; one
  // that is merely no newer is ignored.
  bool take_list(WallTime now, ByteView document, const Network& network);
  // A descriptor or a patch. Returns false if it is forged.
  bool take_item(ByteView item);
  // Ignored unless its relay is listed.
  void take(const Descriptor::Ptr& descriptor);

  static bool is_overdue(WallTime now, const Descriptor& descriptor);
  // The listed relays whose descriptors are missing or overdue.
  [[nodiscard]] std::vector<RelayId> wanted(WallTime now) const;
  void forget_doubts() { doubted_.clear(); }
  // Whether nearly all of the list's weight can be used. One who withholds descriptors would otherwise choose
  // a client's relays for it.
  [[nodiscard]] bool nearly_complete(WallTime now) const;
  // Null if nothing has changed since the last call.
  RelayTable::Ptr take_table();

  [[nodiscard]] const RelayList& list() const { return list_; }
  [[nodiscard]] const Document& document() const { return document_; }
  [[nodiscard]] const RelayTable::Descriptors& descriptors() const { return descriptors_; }

 private:
  void adopt(RelayList list, Document document);
  [[nodiscard]] Descriptor::Ptr descriptor_of(const VerifyKey& identity) const;

  RelayList list_;
  Document document_{DocumentKind::kRelayList, {}};
  std::unordered_map<RelayId, VerifyKey> listed_;
  RelayTable::Descriptors descriptors_;
  std::set<RelayId> doubted_;  // A patch did not fit what is held.
  bool changed_ = false;
};

}  // namespace spindrift
