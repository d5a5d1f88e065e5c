#include "relay/port/ether/station.hpp"

#include <bit>

namespace spindrift::ether {
namespace {

constexpr Duration kRouteLifetime = 1s;
constexpr Duration kReleaseInterval = 1ms;

// The comparison that IpAddress has goes byte by byte.
bool same(const IpAddress& a, const IpAddress& b) {
  return std::memcmp(a.bytes.data(), b.bytes.data(), a.bytes.size()) == 0;
}

std::array<std::uint64_t, 2> halves_of(const IpAddress& address) {
  return std::bit_cast<std::array<std::uint64_t, 2>>(address.bytes);
}

// Whoever aims at a collision only makes the port take a lock.
std::uint64_t mixed(const IpAddress& address) {
  const auto halves = halves_of(address);
  const std::uint64_t both = halves[0] ^ halves[1];
  return (both ^ both >> 32U) * 0x9e3779b97f4a7c15;
}

}  // namespace

Station::Beyond::Beyond(const Subnet* subnet) {
  if (subnet == nullptr) return;
  IpAddress mask;
  const unsigned length = subnet->own.length + (subnet->own.address.is_v4() ? 96 : 0);
  for (unsigned bit = 0; bit < length; ++bit) mask.bytes[bit / 8] |= 0x80U >> bit % 8;
  own = halves_of(subnet->own.address);
  prefix_mask = halves_of(mask);
}

bool Station::Beyond::contains(const IpAddress& address) const {
  const auto halves = halves_of(address);
  return (((halves[0] ^ own[0]) & prefix_mask[0]) | ((halves[1] ^ own[1]) & prefix_mask[1])) != 0;
}

Station::Station(const Site& site, Neighbours& neighbours, Owner& owner, bool announces)
    : site_{site},
      neighbours_{neighbours},
      owner_{owner},
      next_announcement_{announces ? kLongAgo : kNever} {}

bool Station::drop(Drop reason) {
  owner_.count(reason);
  return false;
}

bool Station::receive(Instant now, MutableBytes frame, bool summed, Received& datagram) {
  Reader in{frame};
  const ByteView macs = in.take(2 * sizeof(Mac));
  const std::uint16_t type = in.u16();
  if (!in.ok()) return drop(Drop::kBadPacket);
  const Mac to = to_array(macs.first<6>());
  const Mac from = to_array(macs.last<6>());
  if (is_group(from)) return drop(Drop::kBadPacket);
  const bool to_us = std::memcmp(to.data(), site_.mac.data(), sizeof to) == 0;
  if (!to_us && (!is_group(to) || from == site_.mac)) return drop(Drop::kFiltered);
  if (type == kTypeArp) {
    hear(now, from, read_arp(in.rest()));
    return false;
  }
  const bool v4 = type == kTypeIpv4;
  if (!v4 && (type != kTypeIpv6 || !site_.v6)) return drop(Drop::kFiltered);
  IpView packet;
  if (const std::optional<Drop> reason = read_ip(in.rest(), v4, packet)) return drop(*reason);
  const IpHeader& header = packet.header;
  const IpAddress& own = site_.subnet(v4)->own.address;
  const bool is_direct = to_us && same(header.to, own);
  if (is_direct && (!is_unicast(header.from, v4) || same(header.from, own))) return drop(Drop::kSpoofed);
  if (is_direct && header.protocol == kUdp) return receive_udp(packet, frame, summed, datagram);
  if (header.protocol != (v4 ? kIcmp : kIcmp6)) return drop(Drop::kFiltered);
  receive_icmp(now, from, packet, is_direct);
  return false;
}

bool Station::receive_udp(const IpView& packet, MutableBytes frame, bool summed, Received& datagram) {
  const bool v4 = packet.header.v4;
  Reader in{packet.payload};
  const std::uint16_t from_port = in.u16();
  const std::uint16_t to_port = in.u16();
  in.require(from_port != 0 && in.u16() == packet.payload.size());
  const bool has_checksum = in.u16() != 0;
  if (!in.ok() || (!has_checksum && !v4)) return drop(Drop::kBadPacket);
  if (to_port != site_.port) return drop(Drop::kFiltered);
  if (has_checksum && !summed && payload_sum(v4, kUdp, packet.payload) != 0xffff)
    return drop(Drop::kBadPacket);
  datagram.from = {packet.header.from, from_port};
  datagram.bytes = frame.subspan(udp_headers_size(v4), in.remaining());
  return true;
}

void Station::receive_icmp(Instant now, const Mac& from, const IpView& packet, bool is_direct) {
  if (payload_sum(packet.header.v4, packet.header.protocol, packet.payload) != 0xffff)
    return owner_.count(Drop::kBadPacket);
  if (!is_direct || !is_ping(packet)) return hear(now, from, read_neighbour_message(packet));
  if (!pings_.take(now)) return owner_.count(Drop::kRateLimited);
  owner_.send_frame(ping_answer(site_, from, packet));
}

void Station::hear(Instant now, const Mac& from, const std::optional<Discovery>& message) {
  if (!message) return owner_.count(Drop::kFiltered);
  if (message->mac) neighbours_.learn(now, message->sender, *message->mac, message->overrides);
  if (!message->asks || message->wanted != site_.subnet(message->wanted.is_v4())->own.address) return;
  if (!answers_.take(now)) return owner_.count(Drop::kRateLimited);
  owner_.send_frame(answer_to(site_, message->mac.value_or(from), *message));
}

const Mac* Station::next_hop(Instant now, const Endpoint& to, ByteView datagram) {
  const bool v4 = is_mapped(to.address);
  Beyond& beyond = v4 ? beyond_v4_ : beyond_v6_;
  const bool is_far = beyond.contains(to.address) && is_unicast(to.address, v4);
  Route& route = is_far ? beyond.route : routes_[mixed(to.address) >> (64 - kRouteBits)];
  if (now < route.until && (is_far || same(route.to, to.address))) return &route.mac;
  const std::optional<Mac> mac = resolve(now, to, datagram);
  if (!mac) return nullptr;
  route = {to.address, *mac, now + kRouteLifetime};
  return &route.mac;
}

std::optional<Mac> Station::resolve(Instant now, const Endpoint& to, ByteView datagram) {
  const bool v4 = to.address.is_v4();
  const Subnet* subnet = site_.subnet(v4);
  std::optional<IpAddress> hop;
  if (subnet != nullptr && is_unicast(to.address, v4) && !same(to.address, subnet->own.address))
    hop = subnet->own.contains(to.address) ? to.address : subnet->gateway;
  const Neighbours::Finding found = hop ? look_up(now, *hop) : Neighbours::Finding{.refused = true};
  if (found.mac) return found.mac;
  const bool for_gateway = hop && site_.is_gateway(*hop);
  if (found.refused || (!for_gateway && waiting_.size() >= kMostWaiting) ||
      std::ranges::count_if(waiting_, [&](const Waiting& each) { return same(each.hop, *hop); }) >=
          kMostWaitingForOne) {
    owner_.count(Drop::kUnreachable);
    return std::nullopt;
  }
  Bytes frame(udp_headers_size(v4));
  append(frame, datagram);
  waiting_.push_back({*hop, to, std::move(frame), now});
  return std::nullopt;
}

Neighbours::Finding Station::look_up(Instant now, const IpAddress& hop) {
  const Neighbours::Finding found = neighbours_.find(now, hop, site_.is_gateway(hop));
  if (found.ask) owner_.send_frame(question_for(site_, hop));
  return found;
}

void Station::poll(Instant now) {
  if (now >= next_announcement_) {
    next_announcement_ = now + kAnnounceInterval;
    owner_.send_frame(question_for(site_, site_.v4.own.address));
    if (site_.v6) owner_.send_frame(listener_report(site_));
  }
  if (waiting_.empty() || now < next_release_) return;
  next_release_ = now + kReleaseInterval;
  std::erase_if(waiting_, [&](Waiting& each) { return release(now, each); });
}

bool Station::release(Instant now, Waiting& waiting) {
  if (now - waiting.since >= kLongestWait) {
    owner_.count(Drop::kUnreachable);
    return true;
  }
  const std::optional<Mac> mac = look_up(now, waiting.hop).mac;
  if (!mac) return false;
  write_udp_headers(waiting.frame, site_, *mac, waiting.to, waiting.hop.is_v4(), false);
  owner_.send_frame(waiting.frame);
  return true;
}

}  // namespace spindrift::ether
