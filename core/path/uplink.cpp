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
  // The newest first: another relay may have taken over the address of an older one.
  const auto link =
      std::find_if(links_.rbegin(), links_.rend(), [&](const auto& l) { return l->is_at(from); });
  if (link == links_.rend()) {
    context_.drops.count(Drop::kBadLink);
    return;
  }
  if (std::optional<Datagram> datagram = (*link)->receive(now, from, bytes)) {
    ++cells_received_;
    book_.receive(now, CellView{*datagram});
  }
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
