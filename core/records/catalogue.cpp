#include "core/records/catalogue.hpp"

#include <algorithm>

#include "core/base/reader.hpp"

namespace spindrift {
namespace {

// A successor is published when 55 minutes are left, and should have come well before this.
constexpr Duration kOverdueWithLifeLeft = 35min;
// A list from further ahead than this must not keep out those of the present.
constexpr Duration kFurthestAhead = 1h;

}  // namespace

bool Catalogue::take_list(WallTime now, ByteView document, const Network& network) {
  std::optional<Document> parsed = Document::parse(document);
  if (!parsed) return false;
  const bool patch = parsed->kind() == DocumentKind::kListChanges;
  const std::optional<ListChanges> changes = patch ? ListChanges::parse(parsed->body()) : std::nullopt;
  std::optional<RelayList> list = changes ? changes->applied_to(list_) : RelayList::parse(parsed->body());
  if (!list || list->expires <= now) return false;
  const bool in_force = now < list_.expires && list_.published < now + kFurthestAhead;
  if (in_force && list->published <= list_.published) return true;
  if (changes) parsed = parsed->with_body(DocumentKind::kRelayList, list->encode());
  list = RelayList::verify(*parsed, network);
  if (list) adopt(std::move(*list), std::move(*parsed));
  return list.has_value();
}

void Catalogue::adopt(RelayList list, Document document) {
  list_ = std::move(list);
  document_ = std::move(document);
  listed_.clear();
  for (const ListedRelay& relay : list_.relays) listed_.emplace(relay_id_of(relay.identity), relay.identity);
  std::erase_if(descriptors_, [&](const auto& entry) {
    return !std::ranges::binary_search(list_.relays, entry.first, {}, &ListedRelay::identity);
  });
  std::erase_if(doubted_, [&](RelayId id) { return !listed_.contains(id); });
  changed_ = true;
}

bool Catalogue::take_item(ByteView item) {
  if (const std::optional<Descriptor::PatchLabel> label = Descriptor::label_of(item)) {
    const auto identity = listed_.find(label->id);
    const Descriptor::Ptr held = identity != listed_.end() ? descriptor_of(identity->second) : nullptr;
    if (!held || held->published >= label->published) return true;
    const Descriptor::Ptr next = held->patched(item);
    if (next) take(next);
    if (!next) doubted_.insert(label->id);
    return true;
  }
  // Several authorities tell the same news, and it need not be verified each time.
  Reader in{item};
  in.u8();
  Descriptor::Ptr descriptor = descriptor_of(in.array<32>());
  if (!descriptor || !std::ranges::equal(descriptor->encoded, item)) descriptor = Descriptor::parse(item);
  if (!descriptor) return false;
  doubted_.erase(descriptor->id);
  take(descriptor);
  return true;
}

void Catalogue::take(const Descriptor::Ptr& descriptor) {
  const VerifyKey& identity = descriptor->identity.signing;
  if (!std::ranges::binary_search(list_.relays, identity, {}, &ListedRelay::identity)) return;
  Descriptor::Ptr& held = descriptors_[identity];
  if (held && held->published >= descriptor->published) return;
  held = descriptor;
  changed_ = true;
}

Descriptor::Ptr Catalogue::descriptor_of(const VerifyKey& identity) const {
  const auto found = descriptors_.find(identity);
  return found == descriptors_.end() ? nullptr : found->second;
}

bool Catalogue::is_overdue(WallTime now, const Descriptor& descriptor) {
  return descriptor.onion.ends_at() < now + kOverdueWithLifeLeft;
}

std::vector<RelayId> Catalogue::wanted(WallTime now) const {
  std::vector<RelayId> ids;
  for (const auto& [id, identity] : listed_) {
    const Descriptor::Ptr held = descriptor_of(identity);
    if (!held || is_overdue(now, *held) || doubted_.contains(id)) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

bool Catalogue::nearly_complete(WallTime now) const {
  std::uint64_t all = 0;
  std::uint64_t lacking = 0;
  for (const ListedRelay& relay : list_.relays) {
    const Descriptor::Ptr held = descriptor_of(relay.identity);
    all += relay.weight;
    if (!held || held->onion.ends_at() <= now) lacking += relay.weight;
  }
  return lacking * 20 <= all;
}

RelayTable::Ptr Catalogue::take_table() {
  return std::exchange(changed_, false) ? std::make_shared<const RelayTable>(list_, descriptors_) : nullptr;
}

}  // namespace spindrift
