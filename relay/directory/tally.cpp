#include "relay/directory/tally.hpp"

#include <algorithm>
#include <map>

namespace spindrift {
namespace {

using Opinions = std::vector<const ListedRelay*>;

ListedRelay combine(Opinions& opinions, std::size_t majority) {
  const auto most_say = [&](const auto& holds) {
    return static_cast<std::size_t>(std::ranges::count_if(opinions, holds)) >= majority;
  };
  std::ranges::sort(opinions, {}, &ListedRelay::weight);
  // What a majority of all grant: a relay could register so that most of those who vote on it are liars.
  const ListedRelay& granted = *opinions[opinions.size() - majority];
  ListedRelay relay{.identity = granted.identity, .weight = granted.weight, .address = granted.address};
  for (const std::uint8_t flag : {ListedRelay::kGuard, ListedRelay::kLeaving, ListedRelay::kMeasured}) {
    if (most_say([&](const ListedRelay* each) { return each->has(flag); })) relay.flags |= flag;
  }
  for (const ListedRelay* opinion : opinions) {
    if (most_say([&](const ListedRelay* each) { return each->family == opinion->family; }))
      relay.family = opinion->family;
  }
  return relay;
}

}  // namespace

std::vector<ListedRelay> tally(std::span<const RelayList> votes, std::size_t majority) {
  std::map<std::pair<VerifyKey, Endpoint>, Opinions> all;
  for (const RelayList& vote : votes) {
    for (const ListedRelay& relay : vote.relays) all[{relay.identity, relay.address}].push_back(&relay);
  }
  // A vote names a relay once, so only one of its addresses can have a majority.
  std::vector<ListedRelay> relays;
  for (auto& [relay, opinions] : all) {
    if (opinions.size() >= majority && relays.size() < kMostRelays)
      relays.push_back(combine(opinions, majority));
  }
  return relays;
}

}  // namespace spindrift
