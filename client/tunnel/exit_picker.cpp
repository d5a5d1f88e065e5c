#include "client/tunnel/exit_picker.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// Whether it takes most of what a browser asks for.
bool serves_the_web(const ExitPolicy& policy) {
  const auto is_wide_refusal = [](const ExitPolicy::Rule& rule) {
    return !rule.allows && rule.prefix.address.is_v4() && rule.prefix.length < 4;
  };
  return policy.ipv4 && policy.allows(Protocol::kTcp, 80) && policy.allows(Protocol::kTcp, 443) &&
         std::ranges::none_of(policy.rules, is_wide_refusal);
}

std::uint32_t capacity_of(const Relay& exit) {
  const std::uint32_t cap = exit.descriptor->exit->kbit_per_second;
  return cap == 0 ? exit.listing.weight : std::min(cap, exit.listing.weight);
}

const Relay* listed_exit(const RelayTable& relays, const VerifyKey& key) {
  const Relay* relay = relays.find(key);
  return relay != nullptr && relay->descriptor->exit && !relay->listing.has(ListedRelay::kLeaving) ? relay
                                                                                                   : nullptr;
}

}  // namespace

const Relay* ExitPicker::current(const RelayTable& relays, Random& random) {
  if (choice_.kind == ExitChoice::Kind::kAuto) {
    std::erase_if(sample_, [&](const VerifyKey& key) { return listed_exit(relays, key) == nullptr; });
    return !sample_.empty() || draw(relays, random) ? relays.find(sample_.front()) : nullptr;
  }
  const std::vector<const Relay*> matches = choice_.matches(relays);
  if (matches.size() != 1) return nullptr;
  choice_.key = matches.front()->listing.identity;
  return matches.front();
}

bool ExitPicker::move_on(Instant now, const RelayTable& relays, Random& random) {
  if (choice_.kind != ExitChoice::Kind::kAuto || sample_.empty()) return false;
  const VerifyKey failed = sample_.front();
  const bool replaces = ++failures_ >= kSampleSize && now >= next_replacement_;
  if ((sample_.size() < kSampleSize || replaces) && draw(relays, random)) {
    // The newcomer goes next.
    std::rotate(sample_.begin() + 1, sample_.end() - 1, sample_.end());
  }
  std::rotate(sample_.begin(), sample_.begin() + 1, sample_.end());
  if (sample_.size() > kSampleSize) {
    sample_.pop_back();
    next_replacement_ = now + kReplacementGap;
  }
  return sample_.front() != failed;
}

bool ExitPicker::move_by_choice(Instant now, const Relay& from, bool for_more, const RelayTable& relays,
                                Random& random) {
  ExitPicker moved = *this;
  for (std::size_t step = 0; step < kSampleSize; ++step) {
    if (step > 0 && !moved.move_on(now, relays, random)) break;
    const Relay* next = moved.current(relays, random);
    if (next == nullptr) break;
    if (next->id() == from.id() || fitness(*next) < fitness(from) + (for_more ? 1 : 0)) continue;
    *this = std::move(moved);
    return true;
  }
  return false;
}

bool ExitPicker::has_sampled(const VerifyKey& exit) const {
  return choice_.key == exit || std::ranges::find(sample_, exit) != sample_.end();
}

// Coarse, so that an exit cannot win every client by offering a little more than the rest.
int ExitPicker::fitness(const Relay& exit) const {
  const ExitPolicy& policy = *exit.descriptor->exit;
  return (serves_the_web(policy) ? 2 : 0) + (wants_packets_ && policy.packets ? 1 : 0);
}

// Without regard to the guards, or the exits that a client never uses would reveal them.
bool ExitPicker::draw(const RelayTable& relays, Random& random) {
  const Relay* drawn = nullptr;
  std::uint64_t seen = 0;
  for (const Relay* exit : relays.exits()) {
    if (has_sampled(exit->listing.identity) || (drawn != nullptr && fitness(*exit) < fitness(*drawn)))
      continue;
    if (drawn != nullptr && fitness(*exit) > fitness(*drawn)) seen = 0;
    seen += capacity_of(*exit);
    if (random.below(seen) < capacity_of(*exit)) drawn = exit;
  }
  if (drawn != nullptr) sample_.push_back(drawn->listing.identity);
  return drawn != nullptr;
}

}  // namespace spindrift
