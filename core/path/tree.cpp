#include "core/path/tree.hpp"

#include <algorithm>

namespace spindrift {
namespace {

constexpr SampleRules kOuterRules{Tree::kOuters, Tree::kOuters, 1h, 48h, 2h};
// How long an outer must have failed its probes to be replaced, and the least time between two replacements.
constexpr Duration kClientPatience = 1min;
constexpr Duration kServicePatience = 15min;
// With fewer working branches than this, outers whose stem is down move to another.
constexpr std::size_t kFewBranches = 3;
// But not to the first guard that is back after an outage, since their own is probably close behind.
constexpr Duration kAfterOutage = 3s;

}  // namespace

Kinship Tree::closeness(const Stem& stem, const Relay& outer) const {
  Kinship worst = Kinship::kNone;
  for (const Relay& relay : stem.relays)
    worst = std::max({worst, kinship(relay, outer), exit_ ? kinship(relay, *exit_) : Kinship::kNone});
  return worst;
}

const Relay* Tree::draw_outer(const std::function<bool(const Relay&)>& acceptable) const {
  Random& random = layers_.uplink().context().random;
  const auto apart = [&](const Relay& relay) {
    return acceptable(relay) && (!exit_ || kinship(relay, *exit_) == Kinship::kNone);
  };
  const Relay* drawn = layers_.relays().draw(random, apart);
  return drawn == nullptr && exit_ && own_outers_.empty() ? layers_.relays().draw(random, acceptable) : drawn;
}

Instant Tree::poll(Instant now) {
  if (layers_generation_ != layers_.generation() || down_mask_ != down_mask() || now >= next_draw_) {
    review(now);
    layers_generation_ = layers_.generation();
    down_mask_ = down_mask();
    ++generation_;
  }
  return next_draw_;
}

void Tree::review(Instant now) {
  const auto& stems = layers_.stems(with_middles_);
  // Hanging outers before the first guard's twin has answered would put them all behind the first.
  const bool settled =
      std::ranges::all_of(stems, [](const auto& s) { return s->link->up() || s->link->down_since(); });
  next_draw_ = kNever;
  const Context& context = layers_.uplink().context();
  const bool informed = layers_.may_redraw(context.clock.at(now));
  if (stems.empty() || (branches_.empty() && !(settled && informed))) return;
  if (informed) maintain_outers(now);
  match_branches_to_outers();
  for (Branch& branch : branches_) {
    if (branch.home && (branch.home->works() || !branch.home->chosen)) {
      const std::shared_ptr<Stem> home = std::exchange(branch.home, nullptr);
      if (home->chosen) branch.stem = home;
    }
  }
  hang_orphans(now, false);
  for (Branch& branch : branches_) rebuild(branch);
  if (static_cast<std::size_t>(std::ranges::count_if(branches_, &Branch::works)) < kFewBranches) {
    hang_orphans(now, true);
    for (Branch& branch : branches_) {
      // Relays seldom die alone.
      if (rebuild(branch)) *branch.health = Health::unproven(now);
    }
  }

  // When probes condemn every branch, the fault is likelier to be near us than in all of them.
  const bool any_works = std::ranges::any_of(branches_, &Branch::works);
  bool broke = false;
  const bool was_ready = std::exchange(ready_, false);
  for (Branch& branch : branches_) {
    const bool usable = any_works ? branch.works() : branch.reachable();
    broke = broke || (branch.usable && !usable);
    branch.usable = usable;
    ready_ = ready_ || usable;
  }
  if (broke || (ready_ && !was_ready && breakages_ > 0)) ++breakages_;
}

void Tree::maintain_outers(Instant now) {
  Context& context = layers_.uplink().context();
  Sample& sample = outers();
  if (sample.empty() && !service_) {
    TokenBucket& sets = layers_.outer_sets();
    if (!sets.has(now, 1 + sets_to_leave_)) {
      next_draw_ = sets.ready_at(1 + sets_to_leave_);
      return;
    }
    sets.take(now);
  }
  const Duration patience = service_ ? kServicePatience : kClientPatience;
  std::optional<VerifyKey> retired;
  for (const Branch& branch : branches_) {
    const auto down_since = branch.health->down_since();
    const bool at_fault = branch.stem && branch.stem->works() && down_since && now - *down_since > patience;
    if (now < next_replacement_ || (!at_fault && layers_.relays().find(branch.outer) != nullptr)) continue;
    retired = branch.outer;
    std::erase_if(sample, [&](const Pin& pin) { return pin.identity == branch.outer; });
    next_replacement_ = now + patience;
  }
  // Drawn without regard to the pinned layers, or the gaps would reveal them.
  maintain(sample, kOuterRules, layers_.relays(), context.clock.at(now), context.random, [&] {
    return draw_outer(
        [&](const Relay& relay) { return !holds(sample, relay) && relay.listing.identity != retired; });
  });
}

void Tree::match_branches_to_outers() {
  const Sample& sample = outers();
  const auto kept = [&](const Branch& branch) {
    return std::ranges::find(sample, branch.outer, &Pin::identity) != sample.end();
  };
  for (Branch& branch : branches_) {
    if (!kept(branch)) branch = {};
  }
  for (const Pin& pin : std::span{sample}.first(std::min(sample.size(), kOuters))) {
    if (std::ranges::find(branches_, pin.identity, &Branch::outer) != branches_.end()) continue;
    const auto vacant = std::ranges::find(branches_, VerifyKey{}, &Branch::outer);
    (vacant != branches_.end() ? *vacant : branches_.emplace_back()).outer = pin.identity;
  }
}

void Tree::hang_orphans(Instant now, bool urgent) {
  const auto& stems = layers_.stems(with_middles_);
  const auto cost = [&](const Relay& outer, const std::shared_ptr<Stem>& stem) {
    const auto same_guard = [&](const Branch& branch) {
      return branch.stem && branch.stem->link == stem->link;
    };
    return std::tuple{closeness(*stem, outer), std::ranges::count(branches_, stem, &Branch::stem),
                      std::ranges::count_if(branches_, same_guard)};
  };
  // No branch is made worse than the best that this tree could have.
  Kinship allowed = Kinship::kSame;
  for (const Branch& branch : branches_) {
    const Relay* outer = layers_.relays().find(branch.outer);
    for (const auto& stem : stems) {
      if (outer != nullptr) allowed = std::min(allowed, closeness(*stem, *outer));
    }
  }
  for (Branch& branch : branches_) {
    const Relay* outer = layers_.relays().find(branch.outer);
    if (outer == nullptr) continue;
    const bool placed = branch.stem && branch.stem->chosen && closeness(*branch.stem, *outer) <= allowed;
    if (placed && (!urgent || branch.stem->works())) continue;
    std::shared_ptr<Stem> best;
    for (const auto& stem : stems) {
      if (!stem->works() || closeness(*stem, *outer) > allowed) continue;
      if (const Instant steady = stem->link->recovered_at() + kAfterOutage; placed && now < steady) {
        next_draw_ = std::min(next_draw_, steady);
        continue;
      }
      if (!best || cost(*outer, stem) < cost(*outer, best)) best = stem;
    }
    if (best && placed && !branch.home) branch.home = branch.stem;
    if (best || !placed) branch.stem = best;
  }
}

bool Tree::rebuild(Branch& branch) {
  const Relay* outer = layers_.relays().find(branch.outer);
  std::vector<Relay> relays;
  if (outer != nullptr && branch.stem) {
    relays = branch.stem->relays;
    relays.push_back(*outer);
  }
  const Handle handle = branch.stem ? branch.stem->link->handle() : Handle{};
  const bool same = handle == branch.handle && continues(relays, branch.relays);
  if (!same && std::exchange(branch.usable, false)) ++breakages_;
  // An outer is not to blame for what happened while its stem was down.
  if (!same || (branch.stem && !branch.stem->works())) branch.health = std::make_shared<Health>();
  branch.relays = std::move(relays);
  branch.handle = handle;
  return !same;
}

bool Tree::has_related_relays() const {
  return std::ranges::any_of(branches_, [this](const Branch& branch) {
    return !branch.relays.empty() && closeness(*branch.stem, branch.relays.back()) != Kinship::kNone;
  });
}

std::uint64_t Tree::down_mask() const {
  std::uint64_t mask = 0;
  for (const Branch& branch : branches_) mask = mask << 1U | (branch.health->down_since() ? 1U : 0U);
  return mask;
}

}  // namespace spindrift
