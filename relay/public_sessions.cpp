#include "relay/public_sessions.hpp"

#include "core/cell/builder.hpp"

namespace spindrift {

PublicSessions::PublicSessions(Context& context, const DhKeyPair& key, Forwarder& forwarder,
                               OnRequest on_request)
    : context_{context},
      carrier_{forwarder, Carrier::Kind::kAtPublic},
      on_request_{std::move(on_request)},
      gate_{context,
            key,
            {.per_second = 500, .free_burst = 1000, .per_bit = 100, .most_bits = kDearestDirectoryHandshake},
            4000} {}

void PublicSessions::receive(Instant now, const PayloadKey& payload_key, CellView cell) {
  Payload payload = open_payload(payload_key, cell);
  const PacketPrefix prefix = PacketPrefix::of(payload);
  if (Client* client = clients_.find(prefix.session)) {
    if (client->session.receive(now, payload, 0)) clients_.wake(prefix.session);
  } else if (prefix.kind == PacketKind::kOpen) {
    open(now, payload, payload_key, cell.mac());
  } else {
    context_.drops.count(Drop::kBadPayload);
  }
}

void PublicSessions::open(Instant now, const Payload& payload, const PayloadKey& payload_key, ByteView mac) {
  if (clients_.size() >= kMostSessions) return context_.drops.count(Drop::kOverLimit);
  const std::optional<Opening> opening = gate_.admit(now, payload, payload_key, mac);
  if (!opening) return;
  Client& client = clients_.add(opening->session, now, context_, carrier_, *opening);
  client.session.transport().streams().accept_incoming();
}

void PublicSessions::answer(const Ticket& ticket, Bytes reply) {
  Client* client = clients_.wake(ticket.session);
  if (client == nullptr) return;
  Streams& streams = client->session.transport().streams();
  if (!streams.write(ticket.stream, std::move(reply), true)) streams.reset(ticket.stream);
  if (client->unanswered > 0) --client->unanswered;
}

void PublicSessions::identify(const Ticket& ticket, const VerifyKey& key, bool trusted) {
  Client* client = clients_.find(ticket.session);
  if (client == nullptr) return;
  client->identity = key;
  client->trusted = trusted;
}

VerifyKey PublicSessions::identity_of(const Ticket& ticket) const {
  const Client* client = clients_.find(ticket.session);
  return client != nullptr ? client->identity : VerifyKey{};
}

bool PublicSessions::redeem(const Ticket& ticket) {
  Client* client = clients_.find(ticket.session);
  return client != nullptr && !std::exchange(client->redeemed, true);
}

Instant PublicSessions::poll(Instant now) {
  return clients_.poll(now, [&](SessionId id, Client& client) {
    read_requests(now, id, client);
    const Instant due = client.session.poll(now);
    // A client that talks but acknowledges nothing would hold its replies in memory for ever.
    if (client.session.abandoned(now, kPatience) ||
        client.session.transport().waiting_since() < now - kPatience / 2)
      clients_.erase(id);
    return due;
  });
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
