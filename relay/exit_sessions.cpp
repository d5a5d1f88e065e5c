#include "relay/exit_sessions.hpp"

#include "core/cell/builder.hpp"

namespace spindrift {
namespace {

// Sessions with an exit last long, so few are opened; and an opening may cost a pass over the table.
constexpr Price::Terms kExitHandshakePrice{
    .per_second = 100, .free_burst = 400, .per_bit = 40, .most_bits = kDearestDirectoryHandshake};
constexpr double kMostExitHandshakes = 500;

}  // namespace

ExitSessions::Client::Client(Instant now, ExitSessions& owner, const Opening& opening)
    : carrier{owner.forwarder_, Carrier::Kind::kAtExit, owner.next_line_++ % FairQueue::kLines},
      session{now, owner.context_, carrier, opening,
              [this, &owner, id = opening.session](ByteView packet) {
                last_used = owner.now_;
                owner.host_.on_packet(owner.now_, id, packet);
              }},
      conduits{session, [&owner, id = opening.session] { owner.clients_.wake(id); }},
      last_used{now} {
  conduits.serve(
      [this, &owner, id = opening.session](const Errand& errand, std::unique_ptr<Conduit> conduit) {
        if (errand.kind != Errand::Kind::kCheck) last_used = owner.now_;
        owner.host_.on_errand(owner.now_, id, errand, std::move(conduit));
      });
}

ExitSessions::ExitSessions(Context& context, const DhKeyPair& key, Forwarder& forwarder, Host& host,
                           std::size_t most_sessions)
    : context_{context},
      forwarder_{forwarder},
      host_{host},
      most_sessions_{most_sessions},
      gate_{context, key, kExitHandshakePrice, kMostExitHandshakes} {
  forwarder_.serve_exit(
      [this](Instant now, const PayloadKey& payload_key, CellView cell) { receive(now, payload_key, cell); });
}

ExitSessions::~ExitSessions() {
  forwarder_.serve_exit(nullptr);
  while (clients_.size() > 0) remove(clients_.begin()->first);
}

void ExitSessions::receive(Instant now, const PayloadKey& payload_key, CellView cell) {
  now_ = now;
  Payload payload = open_payload(payload_key, cell);
  const PacketPrefix prefix = PacketPrefix::of(payload);
  if (Client* client = clients_.find(prefix.session)) {
    if (client->session.receive(now, payload, 0)) clients_.wake(prefix.session);
  } else if (prefix.kind != PacketKind::kOpen) {
    context_.drops.count(Drop::kBadPayload);
  } else if (closed_) {
    context_.drops.count(Drop::kNotReady);
  } else if (const auto opening = gate_.admit(now, payload, payload_key, cell.mac())) {
    open(now, *opening);
  }
}

void ExitSessions::open(Instant now, const Opening& opening) {
  if (opening.resumes) {
    for (auto& [id, client] : clients_) {
      if (!client.session.is_resumed_by(opening)) continue;
      client.session.resume(now, opening);
      clients_.wake(id);
      return;
    }
  }
  if (!make_room(now)) return context_.drops.count(Drop::kOverLimit);
  clients_.add(opening.session, now, *this, opening);
  newest_.push_back(opening.session);
}

bool ExitSessions::make_room(Instant now) {
  if (newest_.size() >= kMostHalfOpen) {
    const Client* oldest = clients_.find(newest_.front());
    if (oldest != nullptr && !oldest->session.established()) remove(newest_.front());
    newest_.pop_front();
  }
  if (clients_.size() < most_sessions_) return true;
  const auto idle_since = [](const auto& entry) {
    const Client& client = entry.second;
    return client.conduits.size() > 0 ? client.session.transport().last_data() : client.last_used;
  };
  const auto idlest = std::ranges::min_element(clients_, {}, idle_since);
  if (now - idle_since(*idlest) < kIdleBeforeEviction) return false;
  idlest->second.session.transport().close(now);
  remove(idlest->first);
  return true;
}

void ExitSessions::remove(SessionId id) {
  host_.on_left(id);
  clients_.erase(id);
}

Instant ExitSessions::poll(Instant now) {
  now_ = now;
  return clients_.poll(now, [&](SessionId id, Client& client) {
    const Instant errands_due = client.conduits.poll(now);
    const Instant due = std::min(errands_due, client.session.poll(now));
    // A client that talks but acknowledges nothing would hold its data in memory for ever.
    if (client.session.abandoned(now, kPatience) ||
        client.session.transport().waiting_since() < now - kPatience)
      remove(id);
    return due;
  });
}

Transport* ExitSessions::transport_of(SessionId client) {
  Client* found = clients_.wake(client);
  return found != nullptr ? &found->session.transport() : nullptr;
}

void ExitSessions::close(Instant now) {
  closed_ = true;
  while (clients_.size() > 0) {
    clients_.begin()->second.session.transport().close(now);
    remove(clients_.begin()->first);
  }
}

}  // namespace spindrift
