#include "core/node/sync.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// How long a slow authority is waited for, so that the quickest is not always the one believed.
constexpr Duration kSourcePatience = 1500ms;
// How long one that is answering has to itself. It could go on for many minutes, a byte at a time.
constexpr Duration kTricklePatience = 15s;
// Every client asks by the same boundaries: its exact time of last asking would link one request to the next.
using Epoch = std::chrono::duration<std::int64_t, std::ratio<300>>;
// By then every authority has what was published before a boundary.
constexpr Duration kSettling = 1min;

}  // namespace

Sync::Sync(Instant now, Context& context, NetworkView& view, Sessions sessions)
    : context_{context},
      view_{view},
      since_{view.synced(now)},
      most_tries_{since_ == WallTime{} ? 1U : 2U},
      keeps_order_until_{now + kSourcePatience} {
  for (auto& session : sessions) {
    view.ask_time(now, *session);
    if (!sources_.empty() && since_ != WallTime{}) {
      const RelaysRequest urgent{.since = since_, .until = since_, .serial = view.network().serial};
      session->ask(now, urgent, [this](Instant at, const Reply& reply) { view_.apply(at, reply); });
    }
    sources_.push_back({std::move(session)});
  }
}

Instant Sync::poll(Instant now) {
  poll_sessions(now);
  const auto at_work = [](const Source& source) { return source.answering && !source.session->failed(); };
  if (!succeeded() && (now >= next_source_at_ || std::ranges::none_of(sources_, at_work))) choose_next(now);
  Instant next = std::min(poll_sessions(now), ends_at_);
  for (const Instant timer : {keeps_order_until_, next_source_at_})
    next = timer > now ? std::min(next, timer) : next;
  return next;
}

Instant Sync::poll_sessions(Instant now) {
  Instant next = kNever;
  for (const Source& source : sources_) next = std::min(next, source.session->poll(now));
  return next;
}

bool Sync::may_try(const Source& source) const {
  return source.tries < most_tries_ && !source.answering && !source.session->failed();
}

void Sync::choose_next(Instant now) {
  for (unsigned tries = 0; tries < most_tries_; ++tries) {
    for (Source& source : sources_) {
      if (source.tries != tries || !may_try(source)) continue;
      if (source.session->established()) return ask_for_all(now, source);
      if (now < keeps_order_until_) return;
    }
  }
}

void Sync::ask_for_all(Instant now, Source& source) {
  source.answering = true;
  next_source_at_ = now + kTricklePatience;
  // A second try is for everything: the changes may only have been to a list that we never had.
  const RelaysRequest request{.since = source.tries++ == 0 ? since_ : WallTime{},
                              .until = std::chrono::floor<Epoch>(context_.clock.at(now) - kSettling),
                              .serial = view_.network().serial};
  source.session->ask(now, request, [this, &source, until = request.until](Instant at, const Reply& reply) {
    source.answering = false;
    if (!view_.apply(at, reply) || succeeded()) return;
    view_.mark_synced(until);
    ends_at_ = at + kSourcePatience;
    ask_for_missing(at);
  });
}

// In this round and not the next, where an authority could know this client by what it had left out.
void Sync::ask_for_missing(Instant now) {
  const RelaysRequest request = view_.request(now, std::chrono::floor<Epoch>(context_.clock.at(now) + 24h));
  if (request.wanted.empty()) return;
  ends_at_ = now + kTricklePatience;
  for (const Source& source : sources_)
    source.session->ask(now, request, [this](Instant at, const Reply& reply) { view_.apply(at, reply); });
}

bool Sync::over(Instant now) const {
  return now >= ends_at_ || std::ranges::all_of(sources_, [&](const Source& source) {
           return source.session->failed() || (source.session->idle() && (succeeded() || !may_try(source)));
         });
}

void Sync::close(Instant now) {
  for (const Source& source : sources_) source.session->close(now);
  view_.catalogue().forget_doubts();
}

}  // namespace spindrift
