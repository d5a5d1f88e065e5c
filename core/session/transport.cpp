#include "core/session/transport.hpp"

#include <algorithm>

#include "core/base/overloaded.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kDataPerCell = kPlaintextSize - 12;
// Data leaves these tails for acknowledgements and supply, which in turn leave the last one for a probe.
constexpr std::size_t kReservedTails = 3;
// Like acknowledgements, supply that only keeps pace with arrivals is governed by the peer's window and not
// by ours: two controllers in one loop would fight.
constexpr unsigned kPacketsPerSupply = 2;
constexpr unsigned kMostSupplyCredit = 512;
constexpr double kLossWorthTwoCopies = 0.025;
constexpr Duration kActiveFor = 3s;
constexpr Duration kSweepInterval = 2s;
// A sweep reads the whole stock, so the peer must not be able to ask for one with every cell.
constexpr Duration kLeastSweepGap = 200ms;
constexpr Duration kLongestAskGap = 30s;
// An acknowledgement names a block of 64 packets in 32 bits.
constexpr PacketNumber kMostPackets = PacketNumber{1} << 38U;

}  // namespace

Transport::Transport(Context& context, Carrier& carrier, bool initiator, PacketHandler on_packet)
    : context_{context},
      carrier_{carrier},
      on_packet_{std::move(on_packet)},
      supply_{carrier, context.memory},
      lanes_{context.memory},
      datagrams_{context.memory},
      streams_{context.memory, initiator},
      breakages_seen_{carrier.breakages()} {}

void Transport::write_greeting(Instant now, SpanWriter& out) {
  Draft draft{out};
  draft.out.u16(supply_.lacking());
  supply_.write(now, kTailsPerCell, draft);
  out = draft.out;
}

void Transport::read_greeting(Instant now, const Contents& contents) {
  supply_.on_peer_lacks(contents.tails_lacking);
  for (const Frame& frame : contents.frames) {
    const auto* tails = std::get_if<TailsFrame>(&frame);
    if (tails != nullptr) supply_.stock().add(context_.clock.at(now), tails->tails, kMostPackets);
  }
  last_heard_ = last_data_ = now;
}

bool Transport::send_unsealed(Instant now, const Payload& payload) {
  const std::optional<Tail> tail = supply_.take(now, context_.clock.at(now), false);
  if (tail) carrier_.send(now, *tail, payload);
  return tail.has_value();
}

void Transport::set_keys(Instant now, SessionId session, const TransportKeys& keys) {
  cipher_.emplace(session, keys, now);
}

void Transport::prod(Instant now) {
  recovery_.hurry(now);
  probes_due_ = std::max(probes_due_, 1U);
}

bool Transport::receive(Instant now, Payload& payload, BranchIndex branch) {
  const auto number = cipher_ ? cipher_->open(now, payload) : std::nullopt;
  if (!number) {
    context_.drops.count(Drop::kBadPayload);
    return false;
  }
  if (*number >= kMostPackets || !acks_.is_new(*number) || !contents_.parse(plaintext_of(payload))) {
    context_.drops.count(acks_.is_new(*number) ? Drop::kBadPayload : Drop::kReplayed);
    return true;
  }
  // After a silence, what we last sent may be long lost, and the peer's new tails may work.
  if (now - last_heard_ > recovery_.probe_timeout()) recovery_.hurry(now);
  last_heard_ = now;
  if (*number >= highest_received_) {
    highest_received_ = *number;
    supply_.on_peer_lacks(contents_.tails_lacking);
  }
  bool kept = true;
  bool wants_ack = false;
  for (const Frame& frame : contents_.frames) {
    kept = apply(now, *number, frame, branch) && kept;
    wants_ack = wants_ack || !std::holds_alternative<AckFrame>(frame);
  }
  if (kept) {
    acks_.record(now, *number, wants_ack);
    supply_.on_tail_spent();
    supply_credit_ = std::min(supply_credit_ + 1, kMostSupplyCredit);
  } else {
    context_.drops.count(Drop::kOverLimit);
  }
  return true;
}

bool Transport::apply(Instant now, PacketNumber number, const Frame& frame, BranchIndex branch) {
  bool kept = true;
  std::visit(Overloaded{[&](const AckFrame& ack) { recovery_.on_ack(now, ack, branch); },
                        [&](const TailsFrame& tails) {
                          if (carrier_.kind() == Carrier::Kind::kToPublic) return;
                          supply_.stock().add(context_.clock.at(now), tails.tails, number);
                          ask_gap_ = {};
                          next_ask_ = now + recovery_.round_trip();
                        },
                        [&](const LaneFrame& lane) {
                          kept = on_packet_ && lanes_.receive(lane, on_packet_);
                          last_data_ = now;
                        },
                        [&](const DatagramFrame& datagram) {
                          if (on_packet_) datagrams_.receive(now, datagram, on_packet_);
                          last_data_ = now;
                        },
                        [&](const StreamFrame& stream) {
                          kept = streams_.receive(stream);
                          last_data_ = now;
                        },
                        [&](const CreditFrame& credit) { kept = streams_.receive(credit); },
                        [&](const ResetFrame& reset) { streams_.receive(reset); },
                        [&](const DistrustFrame& distrust) {
                          if (!supply_.stock().distrust(std::min(distrust.before, number))) return;
                          if (asked_sweep_ < now) asked_sweep_ = std::max(now, asked_sweep_ + kLeastSweepGap);
                          next_sweep_ = std::min(next_sweep_, asked_sweep_);
                        },
                        [&](const CloseFrame&) { closed_ = true; }, [](const PingFrame&) {},
                        [](const ResumeFrame&) {}},
             frame);
  return kept;
}

void Transport::on_acked(const SentPacket& packet) {
  if (packet.state == SentPacket::State::kLost) {
    ++context_.counts.needless_resends;
  } else {
    supply_.on_left_flight(packet);
    congestion_.on_acked();
    carrier_.on_outcome(packet.branch, false);
  }
  for (const Chunk& chunk : packet.chunks()) {
    if (chunk.type == FrameType::kLane) {
      lanes_.on_acked(chunk);
    } else if (chunk.type != FrameType::kDistrust) {
      streams_.on_acked(chunk);
    } else if (distrust_before_ == chunk.offset) {
      distrust_before_.reset();
    }
  }
}

void Transport::on_lost(const SentPacket& packet) {
  ++context_.counts.packets_lost;
  supply_.on_left_flight(packet);
  congestion_.on_lost();
  carrier_.on_outcome(packet.branch, true);
  // A flow waits for its unluckiest cell, so on a lossy network what was lost once is sent twice.
  const bool twice = congestion_.random_loss() > kLossWorthTwoCopies;
  for (const Chunk& chunk : packet.chunks()) {
    if (chunk.type == FrameType::kLane) {
      lanes_.on_lost(chunk, twice);
    } else if (chunk.type != FrameType::kDistrust) {
      streams_.on_lost(chunk);
    }
  }
}

void Transport::on_round_trip(const SentPacket& packet, BranchIndex back, Duration time) {
  congestion_.on_round_trip(packet.sent, time);
  carrier_.on_round_trip(packet.branch, back, time);
}

Instant Transport::poll(Instant now) {
  if (!cipher_ || closed_) return kNever;
  if (now >= next_sweep_) {
    supply_.stock().sweep(context_.clock.at(now));
    next_sweep_ = asked_sweep_ > now ? asked_sweep_ : now + kSweepInterval;
  }
  notice_breakage(now);
  if (recovery_.poll(now)) {
    probes_due_ = std::max(probes_due_, probes_affordable(8));
    carrier_.on_silence(now);
  }
  congestion_.poll(now, recovery_.round_trip());
  acks_.set_round_trip(recovery_.round_trip());
  estimate_need(now);
  while (send_next(now)) {
  }
  if (recovery_.next_number() >= kMostPackets - Recovery::kMostRecords) close(now);
  return closed_ ? kNever : deadline();
}

void Transport::notice_breakage(Instant now) {
  if (breakages_seen_ == carrier_.breakages() || !carrier_.ready()) return;
  breakages_seen_ = carrier_.breakages();
  distrust_before_ = recovery_.next_number();
  recovery_.hurry(now);
  probes_due_ = probes_affordable(16);
}

// Most tails may be dead, so a session that has plenty tries several at once.
unsigned Transport::probes_affordable(unsigned most) const {
  if (carrier_.kind() == Carrier::Kind::kToPublic) return 2;
  return static_cast<unsigned>(std::clamp<std::size_t>(supply_.available() / 16, 2, most));
}

void Transport::estimate_need(Instant now) {
  const std::size_t bytes = unsent();
  if (bytes > 0) last_data_ = now;
  const std::size_t waiting = (bytes + kDataPerCell - 1) / kDataPerCell + supply_.owed() / kTailsPerCell;
  const double cells = std::min(static_cast<double>(recovery_.in_flight() + waiting), congestion_.window());
  // A round trip's worth is always on its way; the rest lets the window grow meanwhile.
  auto need = static_cast<std::size_t>(cells * (congestion_.growing_fast() ? 3 : 1.75));
  // A directory writes each reply whole, so it knows that tails beyond those would be wasted.
  if (carrier_.kind() == Carrier::Kind::kAtPublic) need = std::min(need, waiting);
  if (carrier_.kind() == Carrier::Kind::kAtExit) need = std::max(need, 2 * sent_in_last_round(now));
  supply_.set_need(now, need, now - last_data_ < kActiveFor);
}

// An exit sends no supply for its acknowledgements to ride on, so in an upload they are all of its need.
std::size_t Transport::sent_in_last_round(Instant now) {
  const Duration round = std::max<Duration>(1ms, recovery_.round_trip());
  if (now - round_began_ < round) return 0;
  const PacketNumber sent = recovery_.next_number() - std::exchange(round_first_, recovery_.next_number());
  const double rounds = seconds_of(now - std::exchange(round_began_, now)) / seconds_of(round);
  return static_cast<std::size_t>(static_cast<double>(sent) / rounds);
}

std::size_t Transport::unsent() const { return lanes_.unsent() + datagrams_.unsent() + streams_.unsent(); }

bool Transport::has_data() const {
  return lanes_.has_pending() || datagrams_.has_pending() || streams_.has_pending();
}

bool Transport::may_send_data() const {
  if (!has_data()) return false;
  if (carrier_.is_public()) return supply_.trusted() > 0;
  // A short answer leaves room for tails beside it, so it serves as supply too.
  return supply_.trusted() > kReservedTails || (supply_.trusted() > 1 && unsent() < kDataPerCell / 3);
}

// Not by doubtful tails: what they lost would count as on its way, and hold back the supply that can arrive.
bool Transport::may_supply() const {
  // It leaves one for the answer that a local program is about to give, which would else wait a round trip.
  return supply_.owed() >= kTailsPerCell && supply_.trusted() > 0 && supply_.available() > 2;
}

bool Transport::may_send_control() const { return supply_.available() > (carrier_.is_public() ? 0 : 1); }

// Packets in flight already tell the peer what we lack, and will be resent if lost.
bool Transport::must_ask() const {
  return recovery_.in_flight() == 0 && (distrust_before_ || supply_.lacking() >= kTailsPerCell);
}

Transport::Plan Transport::plan(Instant now) {
  const bool open = congestion_.allows(now, recovery_.in_flight());
  const bool data = open && may_send_data();
  // After a failure the peer lacks every tail, and data must not wait until it has them all.
  const bool yields = data && supplied_last_;
  return {.probe = probes_due_ > 0,
          .supply = (open || supply_credit_ >= kPacketsPerSupply) && may_supply() && !yields,
          .data = data,
          .ask = must_ask() && now >= next_ask_,
          .ack = now >= acks_.due() && may_send_control()};
}

bool Transport::send_next(Instant now) {
  if (!carrier_.ready()) return false;
  const Plan wanted = plan(now);
  if (!wanted.probe && !wanted.supply && !wanted.data && !wanted.ask && !wanted.ack) return false;
  const std::optional<Tail> tail = supply_.take(now, context_.clock.at(now), wanted.probe);
  if (!tail) {
    // A public peer's tails run out only if its keys have become unusable.
    closed_ = carrier_.kind() == Carrier::Kind::kToPublic;
    return false;
  }
  if (wanted.probe) --probes_due_;
  supplied_last_ = wanted.supply;
  if (wanted.supply) supply_credit_ -= std::min(supply_credit_, kPacketsPerSupply);
  if (wanted.ask) {
    ask_gap_ = std::min(kLongestAskGap, 2 * ask_gap_ + recovery_.probe_timeout());
    next_ask_ = now + ask_gap_;
  }
  Payload payload{};
  Draft draft{SpanWriter{plaintext_of(payload)}};
  fill(now, wanted, draft);
  transmit(now, *tail, payload, draft.record);
  return true;
}

void Transport::fill(Instant now, const Plan& plan, Draft& draft) {
  draft.out.u16(supply_.lacking());
  acks_.write(now, draft.out);
  if (!plan.probe && !plan.supply && !plan.data && !plan.ask) return;

  draft.record.state = SentPacket::State::kInFlight;
  const std::size_t room_before = draft.out.room();
  if (distrust_before_) {
    begin_frame(draft.out, FrameType::kDistrust, kPacketNumberSize)
        .integer(*distrust_before_, kPacketNumberSize);
    draft.remember({.offset = *distrust_before_, .type = FrameType::kDistrust});
  }
  // A probe brings tails unasked, since the peer may be silent for want of them.
  if (plan.supply || plan.probe) supply_.write(now, plan.supply || !has_data() ? kTailsPerCell : 2, draft);
  if (plan.data || plan.probe || supply_.trusted() > 0) write_data(now, draft);
  supply_.write(now, supply_.owed() - std::min<std::size_t>(supply_.owed(), draft.record.tails), draft);
  if (draft.out.room() == room_before) begin_frame(draft.out, FrameType::kPing, 0);
}

void Transport::write_data(Instant now, Draft& draft) {
  constexpr unsigned kSources = 3;
  const std::size_t room_before = draft.out.room();
  const unsigned first = first_source_;
  for (unsigned i = 0; i < kSources; ++i) {
    const unsigned source = (first + i) % kSources;
    const bool leads = draft.out.room() == room_before;
    if (source == 0) datagrams_.write(now, draft);
    if (source == 1) streams_.write(draft);
    if (source == 2) lanes_.write(draft);
    // Whoever led this cell goes last in the next, unless tails left it only a corner.
    if (leads && draft.out.room() < room_before && draft.record.tails == 0) first_source_ = source + 1;
  }
}

void Transport::transmit(Instant now, const Tail& tail, Payload& payload, SentPacket record) {
  if (!cipher_) return;
  cipher_->seal(now, recovery_.next_number(), payload);
  record.sent = now;
  record.branch = carrier_.send(now, tail, payload);
  recovery_.on_sent(record);
  supply_.on_sent(record);
  if (record.state == SentPacket::State::kInFlight) congestion_.on_sent(now, recovery_.in_flight());
  ++context_.counts.packets_sent;
}

void Transport::close(Instant now) {
  if (std::exchange(closed_, true) || !cipher_ || !carrier_.ready()) return;
  const std::optional<Tail> tail = supply_.take(now, context_.clock.at(now), true);
  if (!tail) return;
  Payload payload{};
  SpanWriter out{plaintext_of(payload)};
  begin_frame(out.u16(0), FrameType::kClose, 0);
  transmit(now, *tail, payload, {});
}

Instant Transport::deadline() const {
  Instant next = std::min(next_sweep_, recovery_.deadline());
  if (!carrier_.ready() || supply_.available() == 0) return next;
  if (may_send_control()) next = std::min(next, acks_.due());
  if (must_ask()) next = std::min(next, next_ask_);
  if (may_send_data() || may_supply()) {
    next = std::min(next, congestion_.next_send(recovery_.in_flight()));
  }
  return next;
}

Instant Transport::stalls_at() const {
  const Instant waiting_since = supply_.available() == 0 ? last_heard_ : recovery_.waiting_since();
  if (waiting_since == kNever) return kNever;
  return std::max(waiting_since, last_heard_) + std::max<Duration>(1500ms, 2 * recovery_.probe_timeout());
}

std::size_t Transport::useful_window() const {
  // One window in flight, and as much again for each time that the oldest of it may have to be resent.
  constexpr double kWindows = 4;
  return static_cast<std::size_t>(kWindows * congestion_.window()) * kDataPerCell +
         4 * Lanes::kMostPacketSize;
}

}  // namespace spindrift
