#include "core/path/lookout.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// Two guards take turns, so each sees a cell just often enough to need no keepalive.
constexpr Duration kShortestBeat = 8s;
constexpr Duration kLongestBeat = 10500ms;
// Between probes of branches that have yet to be measured.
constexpr Duration kSurveyGap = 250ms;
constexpr unsigned kSurveyTries = 2;
constexpr Duration kLeastEchoWait = 1s;
constexpr Duration kEchoLostAfter = 5s;

}  // namespace

Lookout::Lookout(std::shared_ptr<Tree> tree, double key_reuse)
    : tree_{std::move(tree)},
      uplink_{tree_->layers().uplink()},
      keys_{uplink_.context(), key_reuse},
      mailbox_{uplink_.book(), [this](Instant now, Arrival& echo) { return on_echo(now, echo); }} {}

Instant Lookout::poll(Instant now) {
  const Instant next_draw = tree_->poll(now);
  if (std::exchange(tree_generation_, tree_->generation()) != tree_->generation()) follow_tree(now);
  for (; !outstanding_.empty() && now - outstanding_.front().sent >= kEchoLostAfter;
       outstanding_.pop_front()) {
    Record& record = records_[outstanding_.front().branch];
    record.gauge.on_outcome(true);
    ++record.lost_in_a_row;
  }
  if (now >= next_probe_) {
    next_probe_ = now + usual_gap();
    if (const std::optional<BranchIndex> branch = choose()) send(now, *branch);
  }
  return std::min(
      {next_draw, next_probe_, outstanding_.empty() ? kNever : outstanding_.front().sent + kEchoLostAfter});
}

void Lookout::follow_tree(Instant now) {
  const std::span<const Branch> branches = tree_->branches();
  for (std::size_t i = 0; i < branches.size(); ++i) {
    // An outer that has moved waits for a Prober's verdict, and would be replaced for want of one.
    if (branches[i].health->down_since()) *branches[i].health = {};
    if (!records_[i].gauge.follow(branches[i])) continue;
    records_[i] = {.gauge = records_[i].gauge};
    std::erase_if(outstanding_, [&](const Outstanding& probe) { return probe.branch == i; });
  }
  const auto reachable = static_cast<std::size_t>(std::ranges::count_if(branches, &Branch::reachable));
  if (reachable > std::exchange(reachable_, reachable)) {
    unanswered_ = 0;
    next_probe_ = std::min(next_probe_, std::max(now, last_probe_ + kLeastEchoWait));
  }
}

bool Lookout::is_unknown(BranchIndex branch) const {
  return tree_->branches()[branch].reachable() && records_[branch].received == 0 &&
         records_[branch].sent < kSurveyTries;
}

// A branch that has yet to be measured, or else the one whose guard, and then itself, has waited longest.
std::optional<BranchIndex> Lookout::choose() const {
  const std::span<const Branch> branches = tree_->branches();
  const auto rank = [&](BranchIndex index) {
    Instant guard_probed = kLongAgo;
    for (std::size_t i = 0; i < branches.size(); ++i) {
      if (branches[i].reachable() && branches[i].stem->link == branches[index].stem->link)
        guard_probed = std::max(guard_probed, records_[i].last_sent);
    }
    const Record& record = records_[index];
    return std::tuple{is_unknown(index) ? record.sent : kSurveyTries, guard_probed, record.last_sent};
  };
  std::optional<BranchIndex> best;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    const auto index = static_cast<BranchIndex>(i);
    if (branches[i].reachable() && (!best || rank(index) < rank(*best))) best = index;
  }
  return best;
}

// Out and back by one branch, so that its figures are its own.
void Lookout::send(Instant now, BranchIndex index) {
  const Branch& branch = tree_->branches()[index];
  ++records_[index].sent;
  records_[index].last_sent = last_probe_ = now;
  // Unless an echo puts it off, the next branch is tried soon, until each has been twice.
  if (++unanswered_ < 2 * Tree::kOuters)
    next_probe_ = now + std::clamp(3 * last_loop_ / 2, kLeastEchoWait, 2 * kLeastEchoWait);
  outstanding_.push_back({next_number_, index, now});
  Payload payload{};
  SpanWriter{payload}.u64(next_number_++);
  keys_.forget_expired(now);
  const auto head = keys_.hops(now, Section::kHead, Path{branch.relays}, Lifetime::kBrief);
  const auto tail = keys_.hops(now, Section::kTail, Path{branch.relays}, Lifetime::kBrief);
  if (!head || !tail) return;
  const Tail address = mailbox_.issue(now, tail->hops(), branch.stem->link->handle(), index);
  uplink_.send(now, *branch.stem->link, head->hops(), address, payload);
}

bool Lookout::on_echo(Instant now, const Arrival& arrival) {
  // Only we knew the payload key, so zeros that survive the wide-block cipher are proof enough.
  Reader in{arrival.payload};
  const auto probe = std::ranges::find(outstanding_, in.u64(), &Outstanding::number);
  if (!equal_secret(in.take(sizeof(Block)), Block{})) {
    uplink_.context().drops.count(Drop::kBadPayload);
    return false;
  }
  if (probe == outstanding_.end()) return true;
  Record& record = records_[probe->branch];
  last_loop_ = now - probe->sent;
  record.gauge.on_round_trip(last_loop_);
  record.gauge.on_outcome(false);
  record.lost_in_a_row = 0;
  ++record.received;
  proof_ = std::max(proof_, probe->sent);
  outstanding_.erase(probe);
  unanswered_ = 0;
  const std::optional<BranchIndex> next = choose();
  next_probe_ = next && is_unknown(*next) ? now + kSurveyGap : proof_ + usual_gap();
  return true;
}

Duration Lookout::usual_gap() const { return uplink_.context().random.between(kShortestBeat, kLongestBeat); }

bool Lookout::verified(Instant now) const {
  return now - proof_ < kProofLasts && std::ranges::any_of(tree_->branches(), &Branch::reachable);
}

double Lookout::share(BranchIndex branch) const {
  std::map<const GuardLink*, double> behind;
  for (const Branch& each : tree_->branches()) {
    if (each.reachable()) ++behind[each.stem->link.get()];
  }
  const Branch& asked = tree_->branches()[branch];
  return asked.reachable() ? 1 / (behind[asked.stem->link.get()] * static_cast<double>(behind.size())) : 0;
}

}  // namespace spindrift
