#include "core/node/sync.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// How long a slow authority is waited for, so that the quickest is not always the one believed.
constexpr Duration kSourcePatience = 1500ms;
// Every client asks by the same boundaries: its exact time of last asking would link one request to the next.
using Epoch = std::chrono::duration<std::int64_t, std::ratio<300>>;
// By then every authority has what was published before a boundary.
constexpr Duration kSettling = 1min;

}  // namespace

Sync::Sync(Instant now, Context& context, NetworkView& view, Sessions sessions)
    : context_{context}, view_{view}, keeps_order_until_{now + kSourcePatience} {
  const WallTime since = view.synced(now);
  for (auto& session : sessions) {
    view.ask_time(now, *session);
    if (!sources_.empty() && since != WallTime{}) {
      RelaysRequest urgent = view.request(now, since);
      urgent.until = since;
      session->ask(now, urgent, [this](Instant at, const Reply& reply) { view_.apply(at, reply); });
    }
    sources_.push_back({std::move(session)});
  }
}

Instant Sync::poll(Instant now) {
  Instant next = poll_sessions(now);
  if (!succeeded() && !waiting()) {
    choose_next(now);
    next = poll_sessions(now);
  }
  return std::min({next, ends_at_, keeps_order_until_ > now ? keeps_order_until_ : kNever});
}

Instant Sync::poll_sessions(Instant now) {
  Instant next = kNever;
  for (const Source& source : sources_) next = std::min(next, source.session->poll(now));
  return next;
}

void Sync::choose_next(Instant now) {
  for (Source& source : sources_) {
    if (source.asked_for_all || source.session->failed()) continue;
    if (source.session->established()) return ask_for_all(now, source, view_.synced(now));
    if (now < keeps_order_until_) return;
  }
}

void Sync::ask_for_all(Instant now, Source& source, WallTime since) {
  asking_ = &source;
  source.asked_for_all = true;
  RelaysRequest request = view_.request(now, since);
  request.until = std::chrono::floor<Epoch>(context_.clock.at(now) - kSettling);
  source.session->ask(now, request,
                      [this, &source, since, until = request.until](Instant at, const Reply& reply) {
                        asking_ = nullptr;
                        if (view_.apply(at, reply)) {
                          view_.mark_synced(until);
                          ends_at_ = at + kSourcePatience;
                        } else if (since != WallTime{}) {
                          // The changes may only have been to a list that we never had.
                          ask_for_all(at, source, {});
                        }
                      });
}

bool Sync::over(Instant now) const {
  return now >= ends_at_ || std::ranges::all_of(sources_, [&](const Source& source) {
           return source.session->failed() ||
                  (source.session->idle() && (source.asked_for_all || succeeded()));
         });
}

void Sync::close(Instant now) {
  for (const Source& source : sources_) source.session->close(now);
}

}  // namespace spindrift
