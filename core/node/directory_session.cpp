#include "core/node/directory_session.hpp"

#include <algorithm>

#include "core/node/public_opening.hpp"

namespace spindrift {
namespace {
constexpr Duration kReplyTimeout = 10s;
// A large reply gets more time for what it has delivered, but cannot trickle for ever.
constexpr Duration kTimePerByte = 100us;
constexpr std::uint64_t kReplyWindow = std::uint64_t{2} << 20U;
}  // namespace

DirectorySession::DirectorySession(Context& context, std::unique_ptr<Route> route, const Authority& authority)
    : context_{context},
      authority_{authority},
      route_{std::move(route)},
      session_{context, *route_, authority.identity.noise, nullptr} {
  route_->on_arrival([this](Instant now, Arrival& arrival) {
    return session_.receive(now, arrival.payload, arrival.branch);
  });
}

void DirectorySession::ask(Instant now, Compose compose, OnReply on_reply, bool may_wait) {
  exchanges_.push_back(
      {std::move(compose), std::move(on_reply), now + kReplyTimeout + (may_wait ? kLongestWait : 0s)});
}

void DirectorySession::ask(Instant now, Request request, OnReply on_reply) {
  ask(
      now, [request = std::move(request)](Instant, const SessionBinding&) { return request; },
      std::move(on_reply));
}

Instant DirectorySession::poll(Instant now) {
  if (failed_) return kNever;
  route_->poll(now);
  if (!session_.established() && now >= session_.needs_introduction_at())
    failed_ = !introduce_to_public(now, context_.random, *route_, session_);
  if (session_.established()) {
    read_replies(now);
    write_requests(now);
  }
  Instant next = session_.poll(now);
  // A directory that has gone silent has forgotten the session, or restarted with new keys.
  const Instant stalls_at = session_.transport().stalls_at();
  Instant fails_at = stalls_at == kNever ? kNever : stalls_at + kReplyTimeout / 2;
  if (!session_.established()) {
    next = std::min(next, session_.needs_introduction_at());
    fails_at = std::min(fails_at, opens_by_);
  }
  for (const Exchange& exchange : exchanges_) fails_at = std::min(fails_at, exchange.deadline);
  failed_ = failed_ || now >= fails_at || session_.transport().closed();
  return std::min({next, fails_at, route_->poll(now)});
}

void DirectorySession::read_replies(Instant now) {
  while (auto input = session_.transport().streams().read()) {
    const auto exchange = std::ranges::find(exchanges_, input->id, &Exchange::stream);
    if (exchange == exchanges_.end()) continue;
    append(exchange->reply, input->bytes);
    exchange->deadline += kTimePerByte * input->bytes.size();
    const bool broken = input->reset || exchange->reply.size() > kMostReplyBytes;
    if (!input->ended && !broken) continue;
    const std::optional<Reply> reply = broken ? std::nullopt : Reply::parse(exchange->reply);
    if (!reply) {
      context_.drops.count(Drop::kBadRecord);
      failed_ = true;
      return;
    }
    const OnReply on_reply = std::move(exchange->on_reply);
    exchanges_.erase(exchange);
    if (watcher_) watcher_(now, *reply);
    on_reply(now, *reply);
  }
}

void DirectorySession::write_requests(Instant now) {
  Streams& streams = session_.transport().streams();
  auto open = static_cast<std::size_t>(
      std::ranges::count_if(exchanges_, [](const Exchange& each) { return each.stream.has_value(); }));
  for (Exchange& exchange : exchanges_) {
    if (exchange.stream) continue;
    if (++open > kMostOpenRequests) return;
    exchange.stream = streams.open(kReplyWindow);
    if (!exchange.stream) return;
    if (!streams.write(*exchange.stream, encode(exchange.compose(now, session_.binding())), true))
      failed_ = true;
  }
}

}  // namespace spindrift
