#include "core/node/service.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// Nobody reports a published tail that leads nowhere, so a service looks for dead branches unprompted.
constexpr Duration kCheckInterval = 2min;
constexpr Duration kIdleBeforeEviction = 10s;

Profile with_fresh_keys(Profile profile) {
  profile.key_reuse = 0;
  return profile;
}

}  // namespace

Service::Visitor::Visitor(Instant now, Service& service, VisitorId id, const Opening& opening)
    : route{service.tree_, service.overlay_.profile()},
      session{now, service.overlay_.context(), route, opening,
              [&host = service.host_, id](ByteView packet) { host.on_packet(id, packet); }} {
  route.on_arrival([this](Instant at, Arrival& arrival) {
    next_poll = at;
    return session.receive(at, arrival.payload, arrival.branch);
  });
}

Service::Service(Overlay& overlay, const IdentitySeed& seed, std::string_view name, Host& host, bool ipv6)
    : overlay_{overlay},
      host_{host},
      identity_{seed},
      // Strangers can open sessions at will, so a service has middles on every profile.
      tree_{std::make_shared<Tree>(overlay.layers(), true, identity_.signing.public_key())},
      door_{tree_, with_fresh_keys(overlay.profile())},
      publisher_{overlay, identity_, Claim::sign(identity_, name, ipv6), tree_, door_} {
  door_.on_arrival([this](Instant now, Arrival& arrival) { return on_knock(now, arrival); });
}

bool Service::on_knock(Instant now, Arrival& arrival) {
  const std::optional<Opening> opening = Opening::read(arrival.payload, arrival.payload_key, identity_.noise);
  if (!opening) {
    overlay_.context().drops.count(Drop::kBadHandshake);
    return false;
  }
  for (auto& [id, visitor] : visitors_) {
    if (!visitor.session.is_resumed_by(*opening)) continue;
    visitor.session.resume(now, *opening);
    visitor.next_poll = now;
    return true;
  }
  if (make_room(now)) {
    visitors_.try_emplace(next_visitor_, now, *this, next_visitor_, *opening);
    ++next_visitor_;
  } else {
    overlay_.context().drops.count(Drop::kOverLimit);
  }
  return true;
}

bool Service::make_room(Instant now) {
  const auto half_open = [](const auto& entry) { return !entry.second.session.established(); };
  if (static_cast<std::size_t>(std::ranges::count_if(visitors_, half_open)) >= kMostHalfOpen) {
    visitors_.erase(std::ranges::find_if(visitors_, half_open));
  }
  if (visitors_.size() < kMostVisitors) return true;
  const auto last_data = [](const auto& entry) { return entry.second.session.transport().last_data(); };
  const auto idlest = std::ranges::min_element(visitors_, {}, last_data);
  if (now - last_data(*idlest) < kIdleBeforeEviction) return false;
  idlest->second.session.transport().close(now);
  host_.on_left(idlest->first);
  visitors_.erase(idlest);
  return true;
}

Transport* Service::transport_of(VisitorId visitor) {
  const auto found = visitors_.find(visitor);
  if (found == visitors_.end()) return nullptr;
  found->second.next_poll = kLongAgo;
  return &found->second.session.transport();
}

Instant Service::poll(Instant now) {
  if (now >= next_check_) {
    door_.check_quietest(now);
    next_check_ = now + overlay_.context().random.between(kCheckInterval / 2, kCheckInterval * 3 / 2);
  }
  tree_->poll(now);
  const std::uint64_t generation = tree_->generation();
  Instant next = std::min(next_check_, publisher_.poll(now));
  for (auto at = visitors_.begin(); at != visitors_.end();) {
    Visitor& visitor = at->second;
    if (now >= visitor.next_poll || visitor.tree_generation != generation) {
      visitor.tree_generation = generation;
      const Instant due = visitor.session.poll(now);
      visitor.next_poll = std::min({due, visitor.route.poll(now), now + Session::kHalfOpenLife});
    }
    next = std::min(next, visitor.next_poll);
    if (visitor.session.abandoned(now, kPatience)) {
      host_.on_left(at->first);
      at = visitors_.erase(at);
    } else {
      ++at;
    }
  }
  next = std::min(next, door_.poll(now));
  return tree_->generation() != generation ? now : next;
}

void Service::close(Instant now) {
  for (auto& [id, visitor] : visitors_) visitor.session.transport().close(now);
}

}  // namespace spindrift
