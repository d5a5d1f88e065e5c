#include "core/node/network_view.hpp"

#include <algorithm>

#include "core/path/short_route.hpp"

namespace spindrift {
namespace {

// Half of it bounds the error that holding an answer back can cause.
constexpr Duration kSlowestTimeReply = 5s;
// The onion keys in a descriptor are good for at least this long after it was fetched.
constexpr Duration kDescriptorLife = kOnionKeyPeriod - kOnionKeyGrace;
// In a large network something is always changing, and each table costs time in proportion to its size.
constexpr Duration kPausePerRelay = 200us;

}  // namespace

NetworkView::NetworkView(Context& context, NetworkHistory history, Kind kind)
    : context_{context},
      history_{std::move(history)},
      kind_{kind},
      time_{context, history_.current(), kind} {}

bool NetworkView::current(Instant now) const {
  return context_.clock.known() &&
         context_.clock.at(now) < std::min(relays_->expires(), synced_ + kDescriptorLife);
}

WallTime NetworkView::synced(Instant now) const {
  return current(now) && catalogue_.wanted(context_.clock.at(now)).size() <= kMostWanted ? synced_
                                                                                         : WallTime{};
}

std::unique_ptr<DirectorySession> NetworkView::open_direct(Instant now, Uplink& uplink,
                                                           const Authority& authority) {
  auto route = std::make_unique<ShortRoute>(
      uplink, uplink.attach(now, authority.identity, authority.addresses),
      [this, authority](Instant at, WallTime time) { time_.on_greeting(at, authority, time); },
      authority.identity.signing, [this, authority] { return descriptor_of(authority); });
  return std::make_unique<DirectorySession>(context_, std::move(route), authority);
}

void NetworkView::ask_time(Instant now, DirectorySession& session) {
  const TimeNonce nonce = context_.random.array<16>();
  const auto asked = std::make_shared<Instant>(now);
  session.ask(
      now,
      [=](Instant at, const SessionBinding&) {
        *asked = at;
        return TimeRequest{nonce};
      },
      [this, nonce, asked, &authority = session.authority()](Instant at, const Reply& reply) {
        const std::optional<WallTime> time = verify_time(reply.document, nonce, authority);
        if (!time) context_.drops.count(Drop::kBadRecord);
        if (time && at - *asked < kSlowestTimeReply)
          time_.on_signed_time(at, authority, *time + (at - *asked) / 2);
      });
}

RelaysRequest NetworkView::request(Instant now, WallTime since) const {
  RelaysRequest request{.since = since, .serial = network().serial};
  if (since != WallTime{}) request.wanted = catalogue_.wanted(context_.clock.at(now));
  request.wanted.resize(std::min(request.wanted.size(), kMostWanted));
  return request;
}

bool NetworkView::apply(Instant now, const Reply& reply) {
  if (reply.status != Status::kOk) return false;
  const WallTime wall = context_.clock.at(now);
  // A reply must not cost many more signature checks than there are relays.
  const auto take_update = [&](const Bytes& update) {
    const Status status = history_.apply(update);
    return status == Status::kOk || status == Status::kStale;
  };
  const bool sound =
      std::ranges::all_of(reply.updates, take_update) &&
      (reply.document.empty() || catalogue_.take_list(wall, reply.document, network())) &&
      reply.items.size() <= 2 * catalogue_.list().relays.size() + kMostAuthorities &&
      std::ranges::all_of(reply.items, [&](const Bytes& item) { return catalogue_.take_item(item); });
  if (!sound) context_.drops.count(Drop::kBadRecord);
  if (kind_ != Kind::kClient) return sound;
  if (!catalogue_.nearly_complete(wall)) return false;
  renew_table(now);
  return sound && wall < relays_->expires();
}

Instant NetworkView::poll(Instant now) {
  if (now >= next_table_) renew_table(now);
  return next_table_ > now ? next_table_ : kNever;
}

void NetworkView::renew_table(Instant now) {
  RelayTable::Ptr table = catalogue_.take_table();
  if (!table) return;
  relays_ = std::move(table);
  next_table_ = now + kPausePerRelay * static_cast<int>(relays_->usable());
}

Bytes NetworkView::snapshot() const {
  Reply reply{.time = synced_, .document = catalogue_.document().encode()};
  for (const auto& [identity, descriptor] : catalogue_.descriptors())
    reply.items.push_back(descriptor->encoded);
  return reply.encode();
}

void NetworkView::restore(ByteView snapshot) {
  const std::optional<Reply> reply = Reply::parse(snapshot);
  // The time is not known yet, and even an old list names the guards.
  if (!reply || !catalogue_.take_list({}, reply->document, network())) return;
  for (const Bytes& item : reply->items) catalogue_.take_item(item);
  if (!catalogue_.nearly_complete({})) return;
  synced_ = reply->time;
  renew_table(kLongAgo);
}

void NetworkView::on_guard_news(ByteView news) {
  Reader in{news};
  for (ByteView encoded = in.sized(2); !encoded.empty(); encoded = in.sized(2)) {
    const auto known = [&](const Authority& authority) {
      const Descriptor::Ptr held = descriptor_of(authority);
      return held && std::ranges::equal(held->encoded, encoded);
    };
    if (std::ranges::any_of(network().authorities, known)) continue;
    const Descriptor::Ptr descriptor = Descriptor::parse(encoded);
    if (!descriptor) return;
    if (network().find(descriptor->identity.signing) == nullptr) continue;
    Descriptor::Ptr& held = from_guards_[descriptor->identity.signing];
    if (!held || held->published < descriptor->published) held = descriptor;
  }
}

Descriptor::Ptr NetworkView::descriptor_of(const Authority& authority) const {
  Descriptor::Ptr newest;
  for (const RelayTable::Descriptors* source : {&catalogue_.descriptors(), &from_guards_}) {
    const auto found = source->find(authority.identity.signing);
    if (found != source->end() && (!newest || found->second->published > newest->published))
      newest = found->second;
  }
  return newest;
}

}  // namespace spindrift
