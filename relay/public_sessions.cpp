#include "relay/public_sessions.hpp"

#include "core/cell/builder.hpp"

namespace spindrift {

PublicSessions::PublicSessions(Context& context, const DhKeyPair& key, Forwarder& forwarder,
                               OnRequest on_request)
    : context_{context}, key_{key}, carrier_{forwarder}, on_request_{std::move(on_request)} {}

void PublicSessions::receive(Instant now, const PayloadKey& payload_key, CellView cell) {
  Payload payload = open_payload(payload_key, cell);
  const PacketPrefix prefix = PacketPrefix::of(payload);
  const auto client = clients_.find(prefix.session);
  if (client != clients_.end()) {
    if (client->second.session.receive(now, payload, 0)) schedule(prefix.session, client->second, now);
  } else if (prefix.kind == PacketKind::kOpen) {
    open(now, payload, payload_key, cell.mac());
  } else {
    context_.drops.count(Drop::kBadPayload);
  }
}

void PublicSessions::open(Instant now, const Payload& payload, const PayloadKey& payload_key, ByteView mac) {
  if (clients_.size() >= kMostSessions) return context_.drops.count(Drop::kOverLimit);
  if (!Opening::pays(payload, Opening::puzzle(payload_key, mac), handshake_price_.bits(now)) ||
      !handshakes_.take(now))
    return context_.drops.count(Drop::kRateLimited);
  handshake_price_.charge();
  const std::optional<Opening> opening = Opening::read(payload, payload_key, key_);
  if (!opening) return context_.drops.count(Drop::kBadHandshake);
  Client& client = clients_.try_emplace(opening->session, now, context_, carrier_, *opening).first->second;
  client.session.transport().streams().accept_incoming();
  schedule(opening->session, client, now);
}

void PublicSessions::answer(const Ticket& ticket, Bytes reply) {
  const auto found = clients_.find(ticket.session);
  if (found == clients_.end()) return;
  Client& client = found->second;
  Streams& streams = client.session.transport().streams();
  if (!streams.write(ticket.stream, std::move(reply), true)) streams.reset(ticket.stream);
  if (client.unanswered > 0) --client.unanswered;
  schedule(ticket.session, client, kLongAgo);
}

void PublicSessions::identify(const Ticket& ticket, const VerifyKey& key, bool trusted) {
  const auto found = clients_.find(ticket.session);
  if (found == clients_.end()) return;
  found->second.identity = key;
  found->second.trusted = trusted;
}

VerifyKey PublicSessions::identity_of(const Ticket& ticket) const {
  const auto found = clients_.find(ticket.session);
  return found != clients_.end() ? found->second.identity : VerifyKey{};
}

bool PublicSessions::redeem(const Ticket& ticket) {
  const auto found = clients_.find(ticket.session);
  return found != clients_.end() && !std::exchange(found->second.redeemed, true);
}

void PublicSessions::schedule(SessionId id, Client& client, Instant due) {
  agenda_.erase({client.due, id});
  client.due = due;
  if (due != kNever) agenda_.emplace(due, id);
}

Instant PublicSessions::poll(Instant now) {
  while (!agenda_.empty() && agenda_.begin()->first <= now) {
    const SessionId id = agenda_.begin()->second;
    Client& client = clients_.at(id);
    read_requests(now, id, client);
    const Instant due = std::clamp(client.session.poll(now), now + 1us, now + Session::kHalfOpenLife);
    // A client that talks but acknowledges nothing would hold its replies in memory for ever.
    const bool over = client.session.abandoned(now, kPatience) ||
                      client.session.transport().waiting_since() < now - kPatience / 2;
    schedule(id, client, over ? kNever : due);
    if (over) clients_.erase(id);
  }
  return deadline();
}

void PublicSessions::read_requests(Instant now, SessionId id, Client& client) {
  Streams& streams = client.session.transport().streams();
  while (const std::optional<Streams::Input> input = streams.read()) {
    std::size_t held = input->bytes.size();
    for (const auto& [stream, bytes] : client.arriving) held += bytes.size();
    Bytes request = std::move(client.arriving[input->id]);
    client.arriving.erase(input->id);
    if (input->reset || input->id == client.oversized) continue;
    if (held > (client.trusted ? kMostPeerRequestBytes : kMostRequestBytes)) {
      context_.drops.count(Drop::kOverLimit);
      streams.write(input->id, Reply{Status::kTooLarge}.encode(), true);
      client.oversized = input->id;
      continue;
    }
    if (client.unanswered + client.arriving.size() >= kMostOpenRequests) {
      context_.drops.count(Drop::kOverLimit);
      streams.reset(input->id);
      continue;
    }
    append(request, input->bytes);
    if (input->ended) {
      ++client.unanswered;
      on_request_(now, {id, input->id}, client.session.binding(), request);
    } else {
      client.arriving.emplace(input->id, std::move(request));
    }
  }
}

}  // namespace spindrift
