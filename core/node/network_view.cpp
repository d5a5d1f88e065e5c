#include "core/node/network_view.hpp"

#include <algorithm>
#include <set>

#include "core/path/short_route.hpp"

namespace spindrift {
namespace {

// Half of it bounds the error that holding an answer back can cause.
constexpr Duration kSlowestTimeReply = 5s;
// A reply could only arrive because our clock was about right, so it may correct drift and no more. A
// directory that could move one client's clock could make it drop its guards, or fall back to a short route.
constexpr double kMostDrift = 200e-6;
constexpr double kMostCorrection = 4;
// The onion keys in a descriptor are good for at least this long after it was fetched.
constexpr Duration kDescriptorLife = kOnionKeyPeriod - kOnionKeyGrace;
using SyncPeriod = std::chrono::duration<std::int64_t, std::ratio<300>>;

void keep_if_newer(const Descriptor::Ptr& descriptor, RelayTable::Descriptors& among) {
  Descriptor::Ptr& held = among[descriptor->identity.signing];
  if (!held || held->published < descriptor->published) held = descriptor;
}

}  // namespace

NetworkView::NetworkView(Context& context, const Network& network, Kind kind)
    : context_{context}, network_{network}, kind_{kind}, correction_{kMostDrift, kMostCorrection} {}

bool NetworkView::current(Instant now) const {
  return context_.clock.known() &&
         context_.clock.at(now) < std::min(relays_->expires(), synced_ + kDescriptorLife);
}

std::unique_ptr<DirectorySession> NetworkView::open_direct(Instant now, Uplink& uplink) {
  const Authority& authority = draw_authority();
  auto route =
      std::make_unique<ShortRoute>(uplink, uplink.attach(now, authority.identity, authority.addresses),
                                   [this](Instant at, WallTime time) { start_clock(at, time); });
  return std::make_unique<DirectorySession>(context_, std::move(route), authority);
}

void NetworkView::start_clock(Instant now, WallTime time) {
  offsets_.clear();
  correction_ = {kMostDrift, kMostCorrection};
  set_clock(now, time);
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
        if (time && at - *asked < kSlowestTimeReply) on_signed_time(at, authority, *time + (at - *asked) / 2);
      });
}

void NetworkView::on_signed_time(Instant now, const Authority& authority, WallTime time) {
  offsets_[authority.identity.signing] = time.time_since_epoch() - now.time_since_epoch();
  std::vector<Duration> sorted;
  sorted.reserve(offsets_.size());
  for (const auto& [key, offset] : offsets_) sorted.push_back(offset);
  std::ranges::sort(sorted);
  const WallTime median{sorted[(sorted.size() - 1) / 2] + now.time_since_epoch()};
  const double error = seconds_of(median - context_.clock.at(now));
  if (correction_.take(now, std::abs(error))) set_clock(now, median);
}

void NetworkView::set_clock(Instant now, WallTime time) {
  if (kind_ == Kind::kRelay) {
    context_.clock.advance_to(now, time);
  } else {
    context_.clock.set(now, time);
  }
}

void NetworkView::ask_relays(Instant now, DirectorySession& session, bool wait,
                             std::function<void(Instant, bool)> done) {
  // A client's exact time of last asking would link this request to that one.
  WallTime since = kind_ == Kind::kClient ? std::chrono::floor<SyncPeriod>(synced_ - 1min) : synced_;
  if (!complete_ || !current(now)) since = {};
  session.ask(
      now,
      [=](Instant, const SessionBinding&) {
        return RelaysRequest{since, wait};
      },
      [this, done = std::move(done)](Instant at, const Reply& reply) { done(at, apply(at, reply)); }, wait);
}

bool NetworkView::apply(Instant now, const Reply& reply) {
  const WallTime wall = context_.clock.at(now);
  if (reply.status != Status::kOk) return false;
  if (!reply.document.empty()) {
    std::optional<RelayList> list = RelayList::verify(reply.document, network_);
    if (!list || list->expires <= wall || (list->published < list_.published && current(now))) {
      context_.drops.count(Drop::kBadRecord);
      return false;
    }
    list_ = std::move(*list);
    list_document_ = reply.document;
  }
  // A client goes by its own clock: a time that the directory chose could be a tag.
  synced_ = kind_ == Kind::kClient ? wall : std::min(reply.time, wall + kSlowestTimeReply);
  if (!reply.document.empty() || !reply.items.empty()) merge(reply.items);
  return current(now);
}

void NetworkView::merge(const std::vector<Bytes>& descriptors) {
  for (const Bytes& item : descriptors) {
    if (const Descriptor::Ptr descriptor = Descriptor::parse(item)) {
      keep_if_newer(descriptor, descriptors_);
    } else {
      context_.drops.count(Drop::kBadRecord);
    }
  }
  std::set<VerifyKey> listed;
  for (const ListedRelay& relay : list_.relays) listed.insert(relay.identity);
  std::erase_if(descriptors_, [&](const auto& entry) { return !listed.contains(entry.first); });
  complete_ = descriptors_.size() == listed.size();
  relays_ = std::make_shared<RelayTable>(list_, descriptors_);
}

Bytes NetworkView::snapshot() const {
  Reply reply{.time = std::chrono::floor<SyncPeriod>(synced_), .document = list_document_};
  for (const auto& [identity, descriptor] : descriptors_) reply.items.push_back(descriptor->encoded);
  return reply.encode();
}

void NetworkView::restore(ByteView snapshot) {
  const std::optional<Reply> reply = Reply::parse(snapshot);
  std::optional<RelayList> list = reply ? RelayList::verify(reply->document, network_) : std::nullopt;
  if (!reply || !list) return;
  list_ = std::move(*list);
  list_document_ = reply->document;
  synced_ = reply->time;
  merge(reply->items);
}

void NetworkView::on_guard_news(ByteView news) {
  Reader in{news};
  for (ByteView encoded = in.sized(2); !encoded.empty(); encoded = in.sized(2)) {
    const auto known = [&](const Authority& authority) {
      const Descriptor::Ptr held = descriptor_of(authority);
      return held && std::ranges::equal(held->encoded, encoded);
    };
    if (std::ranges::any_of(network_.authorities, known)) continue;
    const Descriptor::Ptr descriptor = Descriptor::parse(encoded);
    if (!descriptor) return;
    const auto& authorities = network_.authorities;
    if (std::ranges::find(authorities, descriptor->identity, &Authority::identity) != authorities.end()) {
      keep_if_newer(descriptor, from_guards_);
    }
  }
}

Descriptor::Ptr NetworkView::descriptor_of(const Authority& authority) const {
  Descriptor::Ptr newest;
  for (const RelayTable::Descriptors* source : {&descriptors_, &from_guards_}) {
    const auto found = source->find(authority.identity.signing);
    if (found != source->end() && (!newest || found->second->published > newest->published))
      newest = found->second;
  }
  return newest;
}

const Authority& NetworkView::draw_authority() const {
  return network_.authorities[context_.random.below(network_.authorities.size())];
}

}  // namespace spindrift
