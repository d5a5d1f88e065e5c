#include "core/node/exit_call.hpp"

#include <algorithm>

#include "core/node/public_opening.hpp"

namespace spindrift {
namespace {
constexpr Duration kExitReviewGap = 500ms;
}  // namespace

ExitCall::ExitCall(Instant now, Overlay& overlay, Relay exit, std::shared_ptr<Tree> tree,
                   PacketHandler on_packet)
    : overlay_{overlay},
      exit_{std::move(exit)},
      route_{std::move(tree), overlay.profile(), [this] { return exit_.descriptor; }, Role::kExit},
      session_{overlay.context(), route_, exit_.descriptor->identity.noise, std::move(on_packet)},
      checked_{now},
      conduits_{session_} {
  route_.on_arrival(
      [this](Instant at, Arrival& arrival) { return session_.receive(at, arrival.payload, arrival.branch); });
}

Instant ExitCall::poll(Instant now) {
  const Relay* listed = overlay_.layers().relays().find(exit_.descriptor->id);
  if (listed != nullptr && listed->descriptor != exit_.descriptor && listed->descriptor->exit &&
      listed->descriptor->identity == exit_.descriptor->identity)
    exit_ = *listed;
  route_.poll(now);
  if (!over() && now >= session_.needs_introduction_at()) {
    // It may have restarted, with keys that only the directory can tell us.
    if (session_.introductions() > 0) overlay_.layers().report_trouble();
    if (!introduce_to_public(now, overlay_.context().random, route_, session_)) transport().close(now);
  }
  Instant next = conduits_.poll(now);
  if (!checking_ && now >= next_check_ && !over()) check(now);
  next = std::min(next, session_.poll(now));
  condition_ = judge(now);
  if (over()) return kNever;
  next = std::min(next, checking_ ? now + kExitReviewGap : next_check_);
  return std::min({next, session_.needs_introduction_at(), route_.poll(now)});
}

void ExitCall::check(Instant now) {
  checking_ = true;
  // A check that was never answered still counts from when it was asked.
  if (session_.transport().last_heard() >= checked_) checked_ = now;
  next_check_ = now + overlay_.context().random.between(4s, 6s);
  conduits_.ask(now, {.kind = Errand::Kind::kCheck},
                [this](const ErrandAnswer& answer, std::unique_ptr<Conduit>) {
                  checking_ = false;
                  if (answer.status == ErrandAnswer::Status::kCut) {
                    able_.reset();
                    next_check_ = std::min(next_check_, checked_ + 1s);
                  } else if (answer.status != ErrandAnswer::Status::kBusy) {
                    able_ = answer.status == ErrandAnswer::Status::kOk;
                  }
                });
  // With every stream taken by an idle connection, the exit still needs something to answer.
  if (!checking_ && session_.established()) transport().prod(now);
}

ExitCall::Condition ExitCall::judge(Instant now) {
  if (over()) return Condition::kUnable;
  const Instant quiet_since = std::max(checked_, session_.transport().last_heard());
  const bool answered = !checking_ && session_.transport().last_heard() >= checked_;
  if (answered || now - quiet_since < kSilence) {
    reachable_since_ = kNever;
    return !able_ ? Condition::kOpening : *able_ ? Condition::kWorking : Condition::kUnable;
  }
  const auto heard = [&](const Branch& branch) {
    return branch.works() && branch.health->last_heard() > quiet_since;
  };
  if (std::ranges::none_of(route_.tree().branches(), heard)) {
    reachable_since_ = kNever;
    return Condition::kCutOff;
  }
  // Paths that have only just come back leave the exit some time to answer.
  if (reachable_since_ == kNever) reachable_since_ = condition_ == Condition::kCutOff ? now : quiet_since;
  return now - reachable_since_ >= kSilence ? Condition::kSilent : Condition::kCutOff;
}

}  // namespace spindrift
