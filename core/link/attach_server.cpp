#include "core/link/attach_server.hpp"

#include <algorithm>

#include "core/records/fields.hpp"

namespace spindrift {
namespace {

constexpr Duration kCookiePeriod = 10s;
constexpr Duration kOfferTimeout = 10s;
constexpr std::size_t kMostHalvesAtGuard = 512;
constexpr std::size_t kHostBuckets = 256;

}  // namespace

IpPrefix host_of(const Endpoint& endpoint) {
  if (endpoint.address.is_v4()) return {endpoint.address, 32};
  IpPrefix host{endpoint.address, 64};
  std::fill(host.address.bytes.begin() + 8, host.address.bytes.end(), 0);
  return host;
}

AttachServer::AttachServer(const DhKeyPair& key, Random& random, DatagramSink& sink, DropCounts& drops,
                           Gate& gate)
    : key_{key},
      random_{random},
      sink_{sink},
      drops_{drops},
      gate_{gate},
      hello_mask_{hello_mask(key.public_key)},
      welcome_mask_{welcome_mask(key.public_key)},
      halves_{key.public_key, kMostHalvesAtGuard},
      cookie_key_{decltype(cookie_key_)::generate(random)},
      hash_{random},
      handshakes_by_host_(kHostBuckets, TokenBucket{10, 50}) {}

bool AttachServer::receive(Instant now, const Endpoint& from, bool split, CellView cell,
                           const Greeting& greeting) {
  auto link = links_.find(from);
  auto type = link != links_.end() ? link->second.masks.receive.remove(cell) : std::nullopt;
  if (!type) {
    const auto offer = offers_.find(from);
    type = offer != offers_.end() ? offer->second.masks.receive.remove(cell) : std::nullopt;
    if (type) link = confirm(offer);
  }
  if (type == LinkType::kCell) {
    link->second.last_heard = now;
    return true;
  }
  if (type == LinkType::kPing) {
    on_ping(now, from, link->second, split, cell, greeting);
  } else if (!type && hello_mask_.remove(cell) == LinkType::kHello) {
    on_hello(now, from, split, cell, greeting);
  } else {
    drops_.count(Drop::kBadLink);
  }
  return false;
}

const AttachServer::Client* AttachServer::find(const Endpoint& address) const {
  const auto found = links_.find(address);
  return found != links_.end() ? &found->second : nullptr;
}

const AttachServer::Client* AttachServer::find(Handle handle) const {
  const auto found = by_handle_.find(handle);
  return found != by_handle_.end() ? &found->second->second : nullptr;
}

bool AttachServer::hand_over(Handle handle, CellView cell, Random& random, DatagramSink& sink) const {
  const Client* client = find(handle);
  if (client == nullptr) return false;
  client->masks.send.apply(LinkType::kCell, cell);
  if (client->split) {
    halves_.send(client->address, cell, random, sink);
  } else {
    sink.send(client->address, cell.bytes());
  }
  return true;
}

void AttachServer::expire(Instant now) {
  std::erase_if(offers_,
                [&](const auto& offer) { return now - offer.second.last_heard.load() > kOfferTimeout; });
  const std::scoped_lock alone{gate_};
  std::erase_if(links_, [&](const auto& link) {
    return now - link.second.last_heard.load() > kAttachmentTimeout &&
           by_handle_.erase(link.second.handle) != 0;
  });
}

void AttachServer::on_hello(Instant now, const Endpoint& from, bool split, CellView cell,
                            const Greeting& greeting) {
  Reader in{cell.after_prefix()};
  const HelloNonce nonce = in.array<16>();
  const Cookie shown = in.array<16>();
  const Cookie current = cookie_for(from, now);
  const bool proven =
      equal_secret(shown, current) || equal_secret(shown, cookie_for(from, now - kCookiePeriod));
  if (proven && has_welcomed(from, nonce)) {
    // A second answer would replace the keys that the client is about to use.
    drops_.count(Drop::kReplayed);
  } else if (proven ? !may_attach(now, from) : !cookies_.take(now)) {
    drops_.count(Drop::kRateLimited);
  } else if (proven) {
    welcome(now, from, split, nonce, in.rest(), greeting);
  } else {
    random_.fill(cell.after_prefix());
    SpanWriter{cell.header()}.bytes(nonce).bytes(current);
    welcome_mask_.apply(LinkType::kCookie, cell);
    transmit(from, split, cell);
  }
}

bool AttachServer::has_welcomed(const Endpoint& from, const HelloNonce& nonce) const {
  return std::ranges::any_of(std::array{&offers_, &links_}, [&](const Links* table) {
    const auto link = table->find(from);
    return link != table->end() && link->second.hello == nonce;
  });
}

bool AttachServer::may_attach(Instant now, const Endpoint& from) {
  const IpPrefix host = host_of(from);
  if (!handshakes_by_host_[hash_(host.address.bytes) % kHostBuckets].take(now)) return false;
  std::size_t held = 0;
  for (const Links* table : {&offers_, &links_}) {
    for (auto link = table->lower_bound({host.address, 0}); link != table->end(); ++link, ++held) {
      if (!host.contains(link->first.address)) break;
    }
  }
  return held < kMostLinksPerHost && links_.size() + offers_.size() < kMostLinks && handshakes_.take(now);
}

void AttachServer::welcome(Instant now, const Endpoint& from, bool split, const HelloNonce& nonce,
                           ByteView message, const Greeting& greeting) {
  Handshake handshake = Handshake::responder(NoisePattern::kNK, bytes_of(kAttachPrologue), key_);
  auto request = handshake.read(message);
  if (!request) {
    drops_.count(Drop::kBadHandshake);
    return;
  }
  Reader in{*request};
  Handle handle{in.u48()};
  ReclaimSecret reclaim{in.array<16>()};
  wipe(*request);
  const auto held = by_handle_.find(handle);
  if (held == by_handle_.end() || !held->second->second.reclaim.equals(reclaim)) {
    reclaim = ReclaimSecret::generate(random_);
    do {
      handle = Handle{random_.u64() >> 16U};
    } while (by_handle_.contains(handle));
  }

  Bytes payload(kWelcomePayloadSize);
  SpanWriter out{payload};
  out.u48(static_cast<std::uint64_t>(handle)).bytes(reclaim.expose()).u48(millis_of(greeting.time));
  out.sized(2, greeting.descriptor.encoded);
  const auto reply = handshake.write(payload, random_);
  wipe(payload);
  if (!reply) return;
  offers_.erase(from);
  Link& offer = offers_.try_emplace(from, attached_masks(handshake.split()), from, split, now).first->second;
  offer.handle = handle;
  offer.reclaim = reclaim;
  offer.hello = nonce;
  Datagram datagram{};
  const CellView cell{datagram};
  copy_bytes(*reply, cell.after_prefix());
  welcome_mask_.apply(LinkType::kWelcome, cell);
  transmit(from, split, cell);
}

AttachServer::Links::iterator AttachServer::confirm(Links::iterator offer) {
  const std::scoped_lock alone{gate_};
  auto node = offers_.extract(offer);
  if (const auto moved = by_handle_.extract(node.mapped().handle)) links_.erase(moved.mapped());
  if (const auto replaced = links_.extract(node.key())) by_handle_.erase(replaced.mapped().handle);
  const auto link = links_.insert(std::move(node)).position;
  by_handle_.emplace(link->second.handle, link);
  return link;
}

void AttachServer::on_ping(Instant now, const Endpoint& from, Link& link, bool split, CellView cell,
                           const Greeting& greeting) {
  Reader in{cell.header()};
  const std::uint64_t number = in.u64();
  if (number <= link.last_ping) {
    drops_.count(Drop::kReplayed);
    return;
  }
  link.last_ping = number;
  link.last_heard = now;
  link.split = in.u8() != 0;
  std::ranges::fill(cell.body(), 0);
  SpanWriter out{cell.body()};
  // If they do not all fit, successive answers start at different ones.
  for (std::size_t i = 0; i < greeting.authorities.size(); ++i) {
    const Bytes& encoded = greeting.authorities[(number + i) % greeting.authorities.size()]->encoded;
    if (out.room() >= 2 + encoded.size()) out.sized(2, encoded);
  }
  link.masks.send.encipher_body(cell);
  link.masks.send.apply(LinkType::kPong, cell);
  transmit(from, split, cell);
}

Cookie AttachServer::cookie_for(const Endpoint& address, Instant when) const {
  ByteArray<10> rest{};
  SpanWriter{rest}.u16(address.port).u64(when.time_since_epoch() / kCookiePeriod);
  Cookie cookie{};
  derive("spindrift v1 cookie", {cookie_key_.expose(), address.address.bytes, rest}, cookie);
  return cookie;
}

void AttachServer::transmit(const Endpoint& to, bool split, CellView datagram) {
  if (split) {
    halves_.send(to, datagram, random_, sink_);
  } else {
    sink_.send(to, datagram.bytes());
  }
}

}  // namespace spindrift
