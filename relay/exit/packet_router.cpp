#include "relay/exit/packet_router.hpp"

#include <algorithm>
#include <numeric>

namespace spindrift {

PacketRouter::PacketRouter(Context& context, Options options)
    : context_{context},
      options_{std::move(options)},
      gateway_{context, options_.write},
      merger_{[this](const IpPacket& packet) { route_in(packet); }},
      shaper_{options_.spend,
              [this](SessionId session, Shaper::Way way, ByteView bytes) { release(session, way, bytes); }},
      free_numbers_(InnerRanges::kLastClient - InnerRanges::kFirstClient + 1) {
  std::iota(free_numbers_.begin(), free_numbers_.end(), InnerRanges::kFirstClient);
  std::ranges::rotate(free_numbers_, std::ranges::find(free_numbers_, options_.first_number));
  shaper_.set_rate(options_.policy.kbit_per_second);
}

void PacketRouter::set_policy(ExitPolicy policy) {
  options_.policy = std::move(policy);
  shaper_.set_rate(options_.policy.kbit_per_second);
}

bool PacketRouter::allows(const Segment& segment, const IpAddress& far, std::uint16_t port) const {
  return options_.policy.allows(segment.flow_protocol(), port) && options_.policy.allows(far) &&
         !options_.ranges.number_at(far) && !options_.is_own_address(far);
}

void PacketRouter::from_client(Instant now, SessionId session, ByteView carried, Transport& transport) {
  gateway_.set_time(now);
  const std::optional<Segment> segment = parse_carried(carried);
  if (!segment || !segment->far) return context_.drops.count(Drop::kBadPacket);
  if (!allows(*segment, *segment->far, segment->destination_port)) {
    ++counters_.refused;
    return gateway_.refuse(*segment, transport, UnreachableReason::kProhibited);
  }
  Client* client = halted_ || (segment->ipv6 && !options_.has_ipv6) ? nullptr : client_for(session);
  if (client == nullptr) return gateway_.refuse(*segment, transport, UnreachableReason::kNoRoute);
  if (!client->flows.knows(*segment) && !client->new_flows.take(now))
    return context_.drops.count(Drop::kRateLimited);
  if (shaper_.lets_pass(now, carried.size())) return send_out(session, *segment, transport);
  if (!shaper_.hold(session, Shaper::Way::kOut, carried, segment->protocol == Protocol::kTcp))
    context_.drops.count(Drop::kRateLimited);
}

PacketRouter::Client* PacketRouter::client_for(SessionId session) {
  if (const auto known = clients_.find(session); known != clients_.end()) return &known->second;
  if (free_numbers_.empty()) return nullptr;
  const std::uint16_t number = free_numbers_.front();
  free_numbers_.pop_front();
  sessions_.emplace(number, session);
  return &clients_.try_emplace(session, Client{.number = number}).first->second;
}

Gateway::Addressing PacketRouter::addressing_of(const Client& client) const {
  return [this, number = client.number](bool ipv6, const Flow& flow) {
    return Gateway::Addresses{options_.ranges.address_of(number, ipv6), flow.far};
  };
}

std::size_t PacketRouter::flows_allowed_each() const {
  if (counters_.flows < kPlentyOfFlows) return FlowTable::kExitCapacity;
  if (counters_.flows >= 2 * kPlentyOfFlows) return kFloorOfFlows;
  return std::clamp(kPlentyOfFlows / clients_.size(), kFloorOfFlows, FlowTable::kExitCapacity);
}

void PacketRouter::send_out(SessionId session, const Segment& segment, Transport& transport) {
  Client& client = clients_.at(session);
  client.flows.set_capacity(flows_allowed_each());
  counters_.flows -= client.flows.size();
  if (gateway_.from_session(segment, client.flows, transport, addressing_of(client),
                            shaper_.window(session, transport.round_trip())))
    counters_.bytes_out += segment.bytes.size();
  counters_.flows += client.flows.size();
}

void PacketRouter::from_interface(Instant now, ByteView bytes) {
  gateway_.set_time(now);
  if (const std::optional<IpPacket> packet = gateway_.from_interface(bytes)) merger_.add(*packet);
}

void PacketRouter::route_in(const IpPacket& packet) {
  const std::optional<std::uint16_t> number = options_.ranges.number_at(packet.destination);
  if (!number || options_.ranges.number_at(packet.source)) return context_.drops.count(Drop::kSpoofed);
  const auto found = sessions_.find(*number);
  if (found == sessions_.end() || !allows(packet.segment, packet.source, packet.segment.source_port)) {
    gateway_.reset(packet);
    return context_.drops.count(Drop::kFiltered);
  }
  if (shaper_.lets_pass(gateway_.now(), packet.bytes.size())) return send_in(found->second, packet);
  if (!shaper_.hold(found->second, Shaper::Way::kIn, packet.bytes, packet.segment.protocol == Protocol::kTcp))
    context_.drops.count(Drop::kRateLimited);
}

void PacketRouter::send_in(SessionId session, const IpPacket& packet) {
  Transport* transport = options_.transport_of(session);
  if (transport == nullptr) return context_.drops.count(Drop::kFiltered);
  FlowTable& flows = clients_.at(session).flows;
  counters_.flows -= flows.size();
  if (gateway_.to_session(packet, flows, *transport, shaper_.window(session, transport->round_trip())))
    counters_.bytes_in += packet.segment.bytes.size();
  counters_.flows += flows.size();
}

void PacketRouter::release(SessionId session, Shaper::Way way, ByteView bytes) {
  if (way == Shaper::Way::kIn) {
    if (const std::optional<IpPacket> packet = parse_ip(bytes)) send_in(session, *packet);
    return;
  }
  Transport* transport = options_.transport_of(session);
  const std::optional<Segment> segment = parse_carried(bytes);
  if (transport == nullptr || !segment || !segment->far || halted_) return;
  // The policy may have been reloaded meanwhile.
  if (allows(*segment, *segment->far, segment->destination_port))
    return send_out(session, *segment, *transport);
  gateway_.refuse(*segment, *transport, UnreachableReason::kProhibited);
}

void PacketRouter::poll(Instant now) {
  gateway_.set_time(now);
  shaper_.poll(now);
}

void PacketRouter::on_left(SessionId session) {
  const auto client = clients_.extract(session);
  if (!client) return;
  counters_.flows -= client.mapped().flows.size();
  if (!halted_) gateway_.reset_all(client.mapped().flows, addressing_of(client.mapped()));
  sessions_.erase(client.mapped().number);
  free_numbers_.push_back(client.mapped().number);
  shaper_.forget(session);
}

PacketRouter::Counters PacketRouter::counters() const {
  Counters counters = counters_;
  counters.clients = clients_.size();
  return counters;
}

}  // namespace spindrift
