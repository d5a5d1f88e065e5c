#include "core/path/prober.hpp"

#include <algorithm>

namespace spindrift {
namespace {

bool heard_lately(Instant now, const Health& health, Duration round_trip) {
  return now - health.last_heard() < round_trip / 2 + 20ms;
}

}  // namespace

Prober::Prober(Tree& tree, KeyRing& keys)
    : tree_{tree}, keys_{keys}, mailbox_{tree.layers().uplink().book(), [this](Instant now, Arrival& echo) {
                                           return on_echo(now, echo);
                                         }} {}

// Echoes that can no longer arrive are no evidence, or a peer could condemn a stem by closing its session.
Prober::~Prober() {
  for (const Outstanding& probe : outstanding_) probe.out->abandon_round();
}

void Prober::suspect(Instant now, const Branch& branch, Duration round_trip) {
  if (!branch.reachable()) return;
  branch.health->suspect(now);
  const bool has_middle = branch.stem->relays.size() > 1;
  if (has_middle && !heard_lately(now, *branch.stem->health, round_trip)) branch.stem->health->suspect(now);
}

Instant Prober::poll(Instant now, Duration round_trip) {
  Instant next = kNever;
  for (const auto& stem : tree_.layers().stems(tree_.with_middles())) {
    next = std::min(next, serve(now, {stem.get(), stem->relays, stem->health}, round_trip));
  }
  for (const Branch& branch : tree_.branches()) {
    if (branch.relays.empty()) continue;
    next = std::min(next, serve(now, {branch.stem.get(), branch.relays, branch.health}, round_trip));
  }
  return next;
}

Instant Prober::serve(Instant now, const Stretch& stretch, Duration round_trip) {
  Health& health = *stretch.health;
  const GuardLink& link = *stretch.stem->link;
  if (!link.up()) {
    health.abandon_round();
    return kNever;
  }
  if (now < health.deadline()) return health.deadline();
  const bool was_down = health.down_since().has_value();
  // The round trip is the peer's word, so it may lengthen the wait but never shorten it.
  const Duration timeout =
      std::max<Duration>({300ms, 3 * tree_.layers().loop_time().value_or(500ms), round_trip * 3 / 2});
  if (health.take_probe(now, timeout)) {
    if (was_down) tree_.layers().report_trouble();
    send(now, stretch, way_back(now, stretch, round_trip), timeout);
  }
  health.judge(now, link.last_heard());
  // A verdict changes the tree, which must hear of it at once.
  return was_down != health.down_since().has_value() ? now : health.deadline();
}

Prober::Stretch Prober::way_back(Instant now, const Stretch& out, Duration round_trip) const {
  // A loop from one middle to another would introduce them to each other.
  if (out.relays.size() == out.stem->relays.size()) return out;
  Stretch best = out;
  for (const Branch& branch : tree_.branches()) {
    if (!branch.works()) continue;
    const Stretch other{branch.stem.get(), branch.relays, branch.health};
    if (other.health == out.health) continue;
    if (best.health == out.health || other.health->last_heard() > best.health->last_heard()) best = other;
  }
  // With no way back known to work, only a loop along the stretch itself can tell whose fault a loss is.
  const bool first_try = out.health->first_of_round() && !out.health->down_since();
  return first_try || heard_lately(now, *best.health, round_trip) ? best : out;
}

void Prober::send(Instant now, const Stretch& out, const Stretch& back, Duration timeout) {
  const auto head = keys_.hops(now, Section::kHead, Path{out.relays}, Lifetime::kBrief);
  const auto tail = keys_.hops(now, Section::kTail, Path{back.relays}, Lifetime::kBrief);
  if (!head || !tail) return;
  if (outstanding_.size() == kMostOutstanding) outstanding_.pop_front();
  outstanding_.push_back({next_number_, now, now + timeout, out.health, back.health});
  Payload payload{};
  SpanWriter{payload}.u64(next_number_++);
  const Tail address = mailbox_.issue(now, tail->hops(), back.stem->link->handle(), 0);
  tree_.layers().uplink().send(now, *out.stem->link, head->hops(), address, payload);
}

bool Prober::on_echo(Instant now, const Arrival& arrival) {
  // Only we knew the payload key, so zeros that survive the wide-block cipher are proof enough.
  Reader in{arrival.payload};
  const auto probe = std::ranges::find(outstanding_, in.u64(), &Outstanding::number);
  if (!equal_secret(in.take(sizeof(Block)), Block{}) || probe == outstanding_.end()) {
    tree_.layers().uplink().context().drops.count(Drop::kBadPayload);
    return false;
  }
  probe->out->on_echo(now, now <= probe->late_after);
  probe->back->on_traffic(now);
  tree_.layers().on_loop(now - probe->sent);
  outstanding_.erase(probe);
  return true;
}

}  // namespace spindrift
