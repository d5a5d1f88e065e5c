#include "client/tunnel/outlet.hpp"

#include <algorithm>

namespace spindrift {
namespace {

using Condition = ExitCall::Condition;
using Answered = ErrandAnswer::Status;

constexpr Duration kOutletReviewGap = 500ms;
constexpr Duration kLeastLineLife = 2s;
constexpr Duration kGapBetweenDoubts = 30s;
// After a failure, the exit in use may carry less than the one that failed, which may be back.
constexpr Duration kGapBetweenUpgrades = 10min;

bool has_failed(const ExitCall& call) {
  return call.condition() == Condition::kSilent || call.condition() == Condition::kUnable;
}

bool is_allowed(const ExitPolicy& policy, const Errand& errand) {
  if (errand.kind != Errand::Kind::kConnect) return true;
  const std::optional<IpAddress> address = IpAddress::parse(errand.host);
  return policy.allows(Protocol::kTcp, errand.port) && (!address || policy.allows(*address));
}

Gateway::Addresses addresses_of(bool /*ipv6*/, const Flow& flow) { return {flow.far, flow.local}; }

}  // namespace

Outlet::Line::Line(Instant now, Outlet& outlet, const Relay& exit, std::shared_ptr<Tree> tree)
    : opened{now},
      call{now, outlet.overlay_, exit, std::move(tree), [this, &gateway = outlet.gateway_](ByteView carried) {
             if (gateway.from_session(carried, flows, call.transport(), addresses_of)) packets.on_answer();
           }} {}

void Outlet::choose(Instant now, const ExitChoice& choice) {
  ExitChoice as_known = choice;
  if (!choice.key && choice.name == picker_.choice().name) as_known.key = picker_.choice().key;
  if (as_known == picker_.choice()) return;
  close(now);
  picker_ = {choice, wants_packets_};
  state_ = choice.is_off() ? State::kOff : State::kConnecting;
  next_review_ = kLongAgo;
}

Outlet::Line& Outlet::line_for(const IpPacket& packet) {
  for (const std::unique_ptr<Line>& line : former_) {
    if (packet.segment.continues_connection() && !line->flows.is_stray(packet)) return *line;
  }
  return *line_;
}

void Outlet::send(const IpPacket& packet) {
  const Segment& segment = packet.segment;
  if (!line_) return segment.continues_connection() ? gateway_.reset(packet) : gateway_.refuse(packet);
  const bool opens = segment.kind == Segment::Kind::kSyn || segment.kind == Segment::Kind::kEchoRequest;
  Line& line = line_for(packet);
  const ExitPolicy& policy = line.call.policy();
  // Nothing else can open a flow.
  const bool is_judged = opens || segment.kind == Segment::Kind::kDatagram;
  if (is_judged &&
      !(policy.allows(packet.destination) && policy.allows(segment.protocol, segment.destination_port)))
    return gateway_.refuse(packet, UnreachableReason::kProhibited);
  if (!policy.packets) return catcher_.catch_packet(gateway_.now(), packet);
  if (opens) line.packets.on_attempt(gateway_.now());
  gateway_.to_session(packet, line.flows, line.call.transport());
}

void Outlet::ask(Instant now, Errand errand, ErrandDone done) {
  if (!std::exchange(started_, true)) review(now);
  if (!line_) {
    if (state_ != State::kConnecting || waiting_.size() >= kMostWaiting)
      return done({Answered::kNoExit}, nullptr);
    return waiting_.push_back({std::move(errand), std::move(done), now});
  }
  if (!is_allowed(line_->call.policy(), errand)) {
    overlay_.context().drops.count(Drop::kProhibited);
    return done({Answered::kProhibited}, nullptr);
  }
  line_->errands.on_attempt(now);
  line_->call.conduits().ask(
      now, errand,
      [&errands = line_->errands, done = std::move(done)](ErrandAnswer answer,
                                                          std::unique_ptr<Conduit> conduit) {
        if (answer.status != Answered::kUnreachable && answer.status != Answered::kTimedOut)
          errands.on_answer();
        done(std::move(answer), std::move(conduit));
      });
}

Instant Outlet::poll(Instant now) {
  if (!started_ || choice().is_off()) return kNever;
  if (now >= next_review_) review(now);
  Instant next = next_review_;
  for (const std::unique_ptr<Line>& line : former_) next = std::min(next, poll_line(now, *line));
  if (line_) {
    next = std::min(next, poll_line(now, *line_));
    state_ = state_of_line(now);
  }
  return next;
}

Instant Outlet::poll_line(Instant now, Line& line) {
  const Instant next = line.call.poll(now);
  if (std::exchange(line.restarts, line.call.restarts()) != line.restarts)
    gateway_.reset_all(line.flows, addresses_of);
  return next;
}

void Outlet::review(Instant now) {
  if (choice().is_off()) return;
  next_review_ = now + kOutletReviewGap;
  for (std::unique_ptr<Line>& line : former_) {
    if (has_failed(line->call) || (!line->flows.has_open_connection() && line->call.errands() == 0))
      end(now, line);
  }
  std::erase(former_, nullptr);
  if (line_ && now - line_->opened >= kLeastLineLife) review_line(now);
  if (!line_) open_line(now);
  fail_waiting(state_ == State::kConnecting ? now - kLongestWait : kNever);
}

void Outlet::review_line(Instant now) {
  const RelayTable& relays = overlay_.layers().relays();
  Random& random = overlay_.context().random;
  const ExitCall& call = line_->call;
  if (has_failed(call)) {
    if (picker_.move_on(now, relays, random) || call.over() || picker_.current(relays, random) == nullptr)
      end(now, line_);
  } else if (state_ == State::kNothingReturns && now >= next_move_on_doubt_) {
    if (!picker_.move_by_choice(now, call.exit(), false, relays, random)) return;
    next_move_on_doubt_ = now + kGapBetweenDoubts;
    set_line_aside(now);
  } else if (state_ == State::kWorking) {
    picker_.on_working();
    if (now < next_move_for_more_) return;
    next_move_for_more_ = now + kGapBetweenUpgrades;
    if (picker_.move_by_choice(now, call.exit(), true, relays, random)) set_line_aside(now);
  }
}

void Outlet::set_line_aside(Instant now) {
  line_->packets = line_->errands = {};
  former_.push_back(std::move(line_));
  if (former_.size() <= ExitPicker::kSampleSize) return;
  end(now, former_.front());
  former_.erase(former_.begin());
}

void Outlet::open_line(Instant now) {
  const RelayTable& relays = overlay_.layers().relays();
  const bool informed = overlay_.view().current(now);
  const Relay* exit = informed ? picker_.current(relays, overlay_.context().random) : nullptr;
  if (exit == nullptr) {
    state_ = !informed                          ? State::kConnecting
             : choice().matches(relays).empty() ? State::kNoneListed
                                                : State::kAmbiguous;
    // Someone is waiting for it, so ask the directory before the usual time.
    if (state_ == State::kNoneListed) overlay_.layers().report_trouble();
    return;
  }
  std::erase_if(trees_, [&](const auto& entry) { return !picker_.has_sampled(entry.first); });
  std::shared_ptr<Tree>& tree = trees_[exit->listing.identity];
  if (!tree) tree = overlay_.new_tree();
  tree->keep_apart_from(*exit);
  const auto kept =
      std::ranges::find(former_, exit->id(), [](const auto& line) { return line->call.exit().id(); });
  line_ = kept != former_.end() ? std::move(*kept) : std::make_unique<Line>(now, *this, *exit, tree);
  std::erase(former_, nullptr);
  next_move_for_more_ = now + kGapBetweenUpgrades;
  state_ = State::kConnecting;
  for (Waiting& each : std::exchange(waiting_, {})) ask(now, std::move(each.errand), std::move(each.done));
}

Outlet::State Outlet::state_of_line(Instant now) const {
  switch (line_->call.condition()) {
    case Condition::kOpening:
      return State::kConnecting;
    case Condition::kCutOff:
      return State::kCutOff;
    case Condition::kSilent:
      return State::kSilent;
    case Condition::kUnable:
      return State::kUnable;
    case Condition::kWorking:
      break;
  }
  const bool doubtful = line_->packets.is_alarming(now) || line_->errands.is_alarming(now);
  return doubtful ? State::kNothingReturns : State::kWorking;
}

void Outlet::end(Instant now, std::unique_ptr<Line>& line) {
  const std::unique_ptr<Line> ended = std::move(line);
  if (!ended) return;
  gateway_.reset_all(ended->flows, addresses_of);
  ended->call.transport().close(now);
}

void Outlet::fail_waiting(Instant before) {
  while (!waiting_.empty() && waiting_.front().since < before) {
    const ErrandDone done = std::move(waiting_.front().done);
    waiting_.pop_front();
    done({Answered::kNoExit}, nullptr);
  }
}

void Outlet::close(Instant now) {
  for (std::unique_ptr<Line>& line : std::exchange(former_, {})) end(now, line);
  end(now, line_);
  fail_waiting(kNever);
}

bool Outlet::has_errands() const {
  const auto is_busy = [](const std::unique_ptr<Line>& line) { return line && line->call.errands() > 0; };
  return !waiting_.empty() || is_busy(line_) || std::ranges::any_of(former_, is_busy);
}

}  // namespace spindrift
