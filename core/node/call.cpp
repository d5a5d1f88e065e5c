#include "core/node/call.hpp"

namespace spindrift {

Call::Call(Instant now, Overlay& overlay, Resolver& resolver, const PublicIdentity& service,
           PacketHandler on_packet)
    : resolver_{resolver},
      service_{service.signing},
      tree_{resolver.tree_for(now, service_)},
      route_{tree_, overlay.profile()},
      session_{overlay.context(), route_, service.noise, std::move(on_packet)} {
  route_.on_arrival([this](Instant at, Arrival& arrival) {
    if (!session_.receive(at, arrival.payload, arrival.branch)) return false;
    trying_since_ = kNever;
    return true;
  });
}

Instant Call::poll(Instant now) {
  route_.poll(now);
  Instant next = session_.poll(now);
  const bool needs_tail = now >= session_.needs_introduction_at();
  if (needs_tail || !established()) trying_since_ = std::min(trying_since_, now);
  if (needs_tail) {
    // Whatever silenced the peer, or killed one published tail, has probably killed all that are as old.
    const Instant since = established() ? std::max(session_.transport().last_heard(), last_tail_) : kLongAgo;
    if (const auto tail = resolver_.take_tail(now, service_, tree_, since)) {
      session_.introduce(now, *tail);
      last_tail_ = now + 1us;
    }
  }
  // If no tail was at hand, the look-up's end brings us back here; this timer covers a pause between
  // look-ups.
  const Instant introduction = session_.needs_introduction_at();
  next = std::min(next, introduction > now ? introduction : now + 250ms);
  if (trying_since_ != kNever) {
    const Instant limit = trying_since_ + (established() ? kResumeTimeout : kOpenTimeout);
    gave_up_ = now >= limit;
    next = std::min(next, limit);
  }
  return std::min(next, route_.poll(now));
}

}  // namespace spindrift
