#include "core/path/uplink.hpp"

#include <algorithm>

namespace spindrift {

std::shared_ptr<Attachment> Uplink::attach(Instant now, const PublicIdentity& guard,
                                           const std::vector<Endpoint>& addresses) {
  const auto held = std::ranges::find_if(links_, [&](const auto& link) { return link->guard() == guard; });
  if (held != links_.end()) {
    (*held)->set_addresses(addresses);
    return *held;
  }
  return links_.emplace_back(
      std::make_shared<Attachment>(guard, addresses, now, context_.random, sink_, context_.drops));
}

void Uplink::send(Instant now, Attachment& link, std::span<const Hop> head, const Tail& tail,
                  const Payload& payload) {
  Datagram datagram;
  const CellView cell{datagram};
  build_cell(head, tail, payload, context_.random, cell);
  link.send(now, cell);
  ++cells_sent_;
}

void Uplink::receive(Instant now, const Endpoint& from, ByteView bytes) {
  if (bytes.size() != kDatagramSize && bytes.size() != kHalfSize) {
    context_.drops.count(Drop::kWrongSize);
    return;
  }
  bool expected = false;
  // Any relay can publish another's address, so each link there gets its look.
  for (std::size_t i = 0; i < links_.size(); ++i) {
    Attachment& link = *links_[i];
    if (!link.is_at(from)) continue;
    expected = true;
    const bool was_down = link.down_since().has_value();
    std::optional<Datagram> datagram = link.receive(now, from, bytes);
    // If the outage was ours, the other guards are back too.
    if (was_down && link.up()) recheck(now);
    if (!datagram) continue;
    ++cells_received_;
    return book_.receive(now, CellView{*datagram});
  }
  if (!expected) context_.drops.count(Drop::kBadLink);
}

Instant Uplink::poll(Instant now) {
  std::erase_if(links_, [](const auto& link) { return link.use_count() == 1; });
  Instant next = kNever;
  for (const auto& link : links_) next = std::min(next, link->poll(now));
  return next;
}

void Uplink::recheck(Instant now) {
  for (const auto& link : links_) link->recheck(now);
}

}  // namespace spindrift
