#include "relay/directory/bulletin.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// Anyone who is further behind has no usable onion keys left, and asks for everything.
constexpr Duration kMemory = 2h;
// Clients ask for patches by when they were published, so one that comes later than this must go as news.
constexpr Duration kLatestPatch = 30s;
constexpr Duration kStartingTime = 1min;

}  // namespace

void Bulletin::update(WallTime now, const Catalogue& catalogue) {
  if (catalogue.list().published == WallTime{}) return;
  // Replies are stamped just after the latest change, so each change must be later than the one before.
  const WallTime stamp =
      std::max<WallTime>(std::chrono::floor<std::chrono::milliseconds>(now), changed_ + 1ms);
  started_ = std::min(started_, stamp);
  if (catalogue.list().published != header_.published) update_list(catalogue, stamp);
  for (const auto& [identity, descriptor] : catalogue.descriptors()) {
    Entry& entry = entries_.at(identity);
    if (entry.descriptor == descriptor) continue;
    // What a restarted authority finds is mostly no news, and must not make every client fetch it all again.
    const bool old = !entry.descriptor && stamp < started_ + kStartingTime &&
                     descriptor->published < stamp - kStartingTime;
    update_descriptor(entry, descriptor, old ? descriptor->published : stamp);
    changed_ = stamp;
  }
}

void Bulletin::update_list(const Catalogue& catalogue, WallTime stamp) {
  const RelayList& list = catalogue.list();
  header_ = {list.published, list.expires, {}, list.extension};
  document_ = catalogue.document();
  changed_ = list_changed_ = stamp;
  complete_from_ = std::clamp(complete_from_, stamp - kMemory, stamp);
  std::erase_if(entries_, [&](const auto& entry) {
    if (std::ranges::binary_search(list.relays, entry.first, {}, &ListedRelay::identity)) return false;
    removed_[entry.first] = stamp;
    return true;
  });
  if (removed_.size() > kMostRelays) complete_from_ = stamp + 1ms;
  std::erase_if(removed_, [&](const auto& entry) { return entry.second < complete_from_; });
  for (const ListedRelay& relay : list.relays) {
    Entry& entry = entries_[relay.identity];
    if (std::exchange(entry.listing, relay) != relay) entry.listing_changed = stamp;
  }
}

void Bulletin::update_descriptor(Entry& entry, const Descriptor::Ptr& descriptor, WallTime stamp) {
  const bool timely = entry.descriptor && std::chrono::abs(stamp - descriptor->published) < kLatestPatch;
  entry.patch = timely ? descriptor->patch_from(*entry.descriptor) : Bytes{};
  entry.patched = stamp;
  if (entry.patch.empty()) entry.replaced = stamp;
  entry.descriptor = descriptor;
}

Bytes Bulletin::list_since(WallTime since) const {
  if (since <= complete_from_) return document_.encode();
  ListChanges changes{.changed = header_};
  for (const auto& [identity, time] : removed_) {
    if (time >= since) changes.removed.push_back(identity);
  }
  for (const auto& [identity, entry] : entries_) {
    if (entry.listing_changed >= since) changes.changed.relays.push_back(entry.listing);
  }
  return document_.with_body(DocumentKind::kListChanges, changes.encode()).encode();
}

bool Bulletin::has_news(WallTime now, const RelaysRequest& request) const {
  if (changed_ == WallTime{}) return false;
  if (changed_ >= request.since) return true;
  if (request.wanted.empty()) return false;
  std::vector<RelayId> wanted = request.wanted;
  std::ranges::sort(wanted);
  // One that is as overdue here is no news, and the asker would come straight back for it.
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    const Descriptor::Ptr& held = entry.second.descriptor;
    return held && !Catalogue::is_overdue(now, *held) && std::ranges::binary_search(wanted, held->id);
  });
}

Reply Bulletin::changes(WallTime now, const RelaysRequest& request) const {
  Reply reply{.time = std::max(now, changed_ + 1ms)};
  const WallTime since = request.since;
  if (!has_news(now, request)) return reply;
  if (list_changed_ >= since) reply.document = list_since(since);
  std::vector<RelayId> wanted = request.wanted;
  std::ranges::sort(wanted);
  for (const auto& [identity, entry] : entries_) {
    if (!entry.descriptor) continue;
    const WallTime published = entry.descriptor->published;
    const bool patch_is_news = request.until == WallTime{} ? entry.patched >= since
                                                           : since <= published && published < request.until;
    if (entry.replaced >= since || std::ranges::binary_search(wanted, entry.descriptor->id)) {
      reply.items.push_back(entry.descriptor->encoded);
    } else if (patch_is_news && !entry.patch.empty()) {
      reply.items.push_back(entry.patch);
    }
  }
  return reply;
}

}  // namespace spindrift
