#include "core/node/service.hpp"

#include <algorithm>

namespace spindrift {
namespace {

// Nobody reports a published tail that leads nowhere, so a service looks for dead branches unprompted.
constexpr Duration kCheckInterval = 2min;
constexpr Duration kIdleBeforeEviction = 10s;
// Slow enough that visitors who only knock cannot fill the table before the idle ones may be evicted.
constexpr Price::Terms kHandshakePrice{.per_second = 40, .free_burst = 200, .per_bit = 20, .most_bits = 22};

Profile with_fresh_keys(Profile profile) {
  profile.key_reuse = 0;
  return profile;
}

}  // namespace

Service::Visitor::Visitor(Instant now, Service& service, VisitorId id, const Opening& opening)
    : route{service.tree_, service.overlay_.profile()},
      session{now, service.overlay_.context(), route, opening,
              [&host = service.host_, id](ByteView packet) { host.on_packet(id, packet); }},
      client{opening.handshake.remote_static()},
      conduits{session, [this] { next_poll = kLongAgo; }} {
  conduits.serve([&host = service.host_, id](const Errand& errand, std::unique_ptr<Conduit> conduit) {
    if (errand.kind != Errand::Kind::kConnect) return conduit->answer({ErrandAnswer::Status::kMalformed});
    if (!errand.host.empty()) return conduit->answer({ErrandAnswer::Status::kProhibited});
    host.on_connect(id, errand.port, std::move(conduit));
  });
  route.on_arrival([this](Instant at, Arrival& arrival) {
    next_poll = at;
    return session.receive(at, arrival.payload, arrival.branch);
  });
}

Service::Service(Overlay& overlay, const IdentitySeed& seed, std::string_view name, Host& host, bool ipv6,
                 std::vector<DhPublic> clients, bool packets, std::size_t most_visitors)
    : overlay_{overlay},
      host_{host},
      identity_{seed},
      // Strangers can open sessions at will, so a service has middles on every profile.
      tree_{std::make_shared<Tree>(overlay.layers(), true, identity_.signing.public_key())},
      door_{tree_, with_fresh_keys(overlay.profile())},
      publisher_{overlay, identity_, Claim::sign(identity_, name, ipv6, !clients.empty(), packets), tree_,
                 door_},
      clients_{std::move(clients)},
      handshakes_{kHandshakePrice},
      most_visitors_{most_visitors} {
  door_.on_arrival([this](Instant now, Arrival& arrival) { return on_knock(now, arrival); });
}

bool Service::on_knock(Instant now, Arrival& arrival) {
  if (!Opening::pays(arrival.payload, Opening::puzzle(arrival.payload_key), arrival.price)) {
    overlay_.context().drops.count(Drop::kRateLimited);
    return false;
  }
  handshakes_.charge();
  const NoisePattern pattern = publisher_.claim().is_private ? NoisePattern::kIK : NoisePattern::kNK;
  const auto opening = Opening::read(arrival.payload, arrival.payload_key, identity_.noise, pattern);
  if (!opening || !admits(opening->handshake.remote_static())) {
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

bool Service::admits(const DhPublic& client) const {
  // With no early exit, so that the time taken does not show a client its place in the list.
  const auto same = [&](const DhPublic& known) { return equal_secret(known, client); };
  return !publisher_.claim().is_private || std::ranges::count_if(clients_, same) > 0;
}

void Service::set_clients(Instant now, std::vector<DhPublic> clients) {
  clients_ = std::move(clients);
  for (auto& [id, visitor] : visitors_) {
    if (!admits(visitor.client)) visitor.session.transport().close(now);
  }
  std::erase_if(visitors_, [&](const auto& entry) {
    if (admits(entry.second.client)) return false;
    host_.on_left(entry.first);
    return true;
  });
}

bool Service::make_room(Instant now) {
  const auto half_open = [](const auto& entry) { return !entry.second.session.established(); };
  if (static_cast<std::size_t>(std::ranges::count_if(visitors_, half_open)) >= kMostHalfOpen) {
    visitors_.erase(std::ranges::find_if(visitors_, half_open));
  }
  if (visitors_.size() < most_visitors_) return true;
  const auto last_data = [now](const auto& entry) {
    return entry.second.conduits.size() > 0 ? now : entry.second.session.transport().last_data();
  };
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
  door_.set_price(static_cast<std::uint8_t>(handshakes_.bits(now)));
  const std::uint64_t generation = tree_->generation();
  Instant next = std::min(next_check_, publisher_.poll(now));
  for (auto at = visitors_.begin(); at != visitors_.end();) {
    Visitor& visitor = at->second;
    if (now >= visitor.next_poll || visitor.tree_generation != generation) {
      visitor.tree_generation = generation;
      const Instant errands_due = visitor.conduits.poll(now);
      const Instant due = visitor.session.poll(now);
      visitor.next_poll = std::min({errands_due, due, visitor.route.poll(now), now + Session::kHalfOpenLife});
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
