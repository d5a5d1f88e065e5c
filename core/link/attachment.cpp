#include "core/link/attachment.hpp"

#include <algorithm>

#include "core/records/fields.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMostWaitingHalves = 64;
constexpr unsigned kPingsBeforeDown = 3;
constexpr unsigned kAttemptsBeforeDown = 3;
constexpr Duration kLeastPingGap = 150ms;

Duration attempt_gap(unsigned attempts) {
  if (attempts < 5) return attempts * 500ms;
  return attempts < 40 ? 3s : 8s;
}

}  // namespace

Attachment::Attachment(const PublicIdentity& guard, std::vector<Endpoint> addresses, Instant now,
                       Random& random, DatagramSink& sink, DropCounts& drops)
    : guard_{guard},
      addresses_{std::move(addresses)},
      random_{random},
      sink_{sink},
      drops_{drops},
      hello_mask_{hello_mask(guard.noise)},
      welcome_mask_{welcome_mask(guard.noise)},
      halves_{guard.noise, kMostWaitingHalves},
      next_attempt_{now} {}

bool Attachment::is_at(const Endpoint& address) const {
  return std::ranges::find(addresses_, address) != addresses_.end();
}

std::optional<Datagram> Attachment::receive(Instant now, const Endpoint& from, ByteView bytes) {
  const bool split = bytes.size() != kDatagramSize;
  std::optional<Datagram> datagram =
      split ? halves_.receive(from, bytes, drops_) : to_array(bytes.first<kDatagramSize>());
  if (!datagram) return std::nullopt;
  const CellView cell{*datagram};
  const auto type = masks_ ? masks_->receive.remove(cell) : std::nullopt;
  if (type == LinkType::kCell) {
    on_heard(now);
    return datagram;
  }
  if (type == LinkType::kPong) {
    on_pong(now, split, cell);
    return std::nullopt;
  }
  const auto early_type = type ? std::nullopt : welcome_mask_.remove(cell);
  if (early_type == LinkType::kCookie) {
    on_cookie(now, from, split, cell);
  } else if (early_type == LinkType::kWelcome) {
    on_welcome(now, from, split, cell);
  } else {
    drops_.count(Drop::kBadLink);
  }
  return std::nullopt;
}

void Attachment::send(Instant now, CellView cell) {
  if (!masks_) return;
  masks_->send.apply(LinkType::kCell, cell);
  transmit(address_, split_, cell);
  last_sent_ = now;
  // The answer to a cell may take a whole trip across the network, or come by the other guard.
  if (next_ping_ == kNever) next_ping_ = now + 300ms + 2 * round_trip_;
}

Instant Attachment::poll(Instant now) {
  if (up_) {
    const Instant next = poll_attached(now);
    if (up_) return next;
  }
  if (now >= next_attempt_) begin_attempt(now);
  return next_attempt_;
}

Instant Attachment::poll_attached(Instant now) {
  const bool slept = now - last_heard_ > 2 * kKeepaliveInterval;
  if (slept || (now >= next_ping_ && unanswered_pings_ == kPingsBeforeDown)) {
    up_ = false;
    if (!slept) down_since_ = now;
    attempts_ = 0;
    next_attempt_ = now;
    return now;
  }
  if (split_ && now >= next_whole_trial_) {
    ping(now, false);
    whole_trial_gap_ = std::min<Duration>(2 * whole_trial_gap_, 10min);
    next_whole_trial_ = now + whole_trial_gap_;
  }
  if (next_ping_ == kNever && now >= std::min(last_sent_, last_heard_) + keepalive_gap_) next_ping_ = now;
  if (now >= next_ping_) {
    ping(now, split_);
    ++unanswered_pings_;
    next_ping_ = now + std::max(kLeastPingGap, 2 * round_trip_);
    keepalive_gap_ = random_.between(kKeepaliveInterval - 3s, kKeepaliveInterval);
  }
  const Instant due = next_ping_ != kNever ? next_ping_ : std::min(last_sent_, last_heard_) + keepalive_gap_;
  return split_ ? std::min(due, next_whole_trial_) : due;
}

void Attachment::recheck(Instant now) {
  if (up_) {
    next_ping_ = std::min(next_ping_, now);
  } else {
    attempts_ = std::min(attempts_, 1U);
    next_attempt_ = std::min(next_attempt_, now + 100ms);
  }
}

void Attachment::begin_attempt(Instant now) {
  if (attempts_ >= kAttemptsBeforeDown && !down_since_) down_since_ = now;
  next_attempt_ = now + attempt_gap(++attempts_);

  Bytes payload(kHelloPayloadSize);
  SpanWriter{payload}.u48(static_cast<std::uint64_t>(handle_)).bytes(reclaim_.expose());
  Handshake handshake = Handshake::initiator(bytes_of(kAttachPrologue), guard_.noise);
  auto message = handshake.write(payload, random_);
  wipe(payload);
  if (!message) return;
  attempt_ = Attempt{random_.array<16>(), handshake, std::move(*message), now};

  // Later attempts try every address, and then both sizes, at once, the preferred first; the first cookie
  // decides.
  if (attempts_ == 1) {
    send_hello(is_at(address_) ? address_ : addresses_.front(), false, {});
    return;
  }
  for (const bool split : {false, true}) {
    if (split && attempts_ == 2) return;
    for (const Endpoint& address : addresses_) send_hello(address, split, {});
  }
}

void Attachment::send_hello(const Endpoint& to, bool split, const Cookie& cookie) {
  if (!attempt_) return;
  Datagram datagram{};
  const CellView cell{datagram};
  SpanWriter out{cell.after_prefix()};
  // Without a cookie the guard reads no further, and the same bytes must not be seen twice.
  if (attempt_->has_cookie) {
    out.bytes(attempt_->nonce).bytes(cookie).bytes(attempt_->message);
  } else {
    random_.fill(cell.after_prefix());
    out.bytes(attempt_->nonce);
  }
  hello_mask_.apply(LinkType::kHello, cell);
  transmit(to, split, cell);
}

void Attachment::on_cookie(Instant now, const Endpoint& from, bool split, CellView cell) {
  Reader in{cell.header()};
  if (!attempt_ || attempt_->has_cookie || in.array<16>() != attempt_->nonce) return;
  attempt_->has_cookie = true;
  next_attempt_ = now + 300ms + 2 * (now - attempt_->sent);
  attempt_->sent = now;
  send_hello(from, split, in.array<16>());
}

void Attachment::on_welcome(Instant now, const Endpoint& from, bool split, CellView cell) {
  auto payload = attempt_ ? attempt_->handshake.read(cell.after_prefix()) : std::nullopt;
  if (!attempt_ || !payload) {
    drops_.count(Drop::kBadHandshake);
    return;
  }
  const Attempt attempt = std::move(*attempt_);
  attempt_.reset();
  Reader in{*payload};
  const Handle handle{in.u48()};
  const ReclaimSecret reclaim{in.array<16>()};
  const WallTime time = read_time(in);
  Descriptor::Ptr descriptor = Descriptor::parse(in.sized(2));
  wipe(*payload);
  if (!descriptor || descriptor->identity != guard_) {
    drops_.count(Drop::kBadHandshake);
    return;
  }
  masks_ = attached_masks(attempt.handshake.split());
  address_ = from;
  split_ = split;
  handle_ = handle;
  reclaim_ = reclaim;
  descriptor_ = std::move(descriptor);
  round_trip_ = now - attempt.sent;
  guard_origin_ = time + round_trip_ / 2 - now.time_since_epoch();
  whole_trial_gap_ = 1s;
  next_whole_trial_ = now + whole_trial_gap_;
  on_heard(now);
  next_ping_ = now;  // The guard moves the handle only when it sees the new keys in use.
}

void Attachment::on_pong(Instant now, bool split, CellView cell) {
  const std::uint64_t number = Reader{cell.header()}.u64();
  if (!masks_ || number <= pings_answered_) return;
  pings_answered_ = number;
  on_heard(now);
  masks_->receive.decipher_body(cell);
  news_ = to_bytes(cell.body());
  if (split_ && !split) {
    split_ = false;
    ping(now, false);
  }
}

void Attachment::on_heard(Instant now) {
  attempt_.reset();
  up_ = true;
  if (std::exchange(down_since_, std::nullopt)) recovered_at_ = now;
  last_heard_ = now;
  next_ping_ = kNever;
  unanswered_pings_ = 0;
}

void Attachment::ping(Instant now, bool split) {
  if (!masks_) return;
  Datagram datagram{};
  const CellView cell{datagram};
  random_.fill(cell.body());
  SpanWriter{cell.header()}.u64(++pings_sent_).u8(split_ ? 1 : 0);
  masks_->send.apply(LinkType::kPing, cell);
  transmit(address_, split, cell);
  if (split == split_) last_sent_ = now;
}

void Attachment::transmit(const Endpoint& to, bool split, CellView datagram) {
  if (split) {
    halves_.send(to, datagram, random_, sink_);
  } else {
    sink_.send(to, datagram.bytes());
  }
}

}  // namespace spindrift
