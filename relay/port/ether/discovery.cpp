#include "relay/port/ether/discovery.hpp"

namespace spindrift::ether {
namespace {

// Ethernet and IPv4, and the sizes of their addresses.
constexpr std::uint64_t kArpKinds = 0x0001'0800'06'04;
constexpr std::uint16_t kArpRequest = 1;
constexpr std::uint16_t kArpReply = 2;
constexpr std::size_t kSmallestFrame = 60;

constexpr std::uint8_t kSolicitation = 135;
constexpr std::uint8_t kAdvertisement = 136;
constexpr std::uint8_t kListenerReport = 143;
constexpr std::uint8_t kSourceMacOption = 1;
constexpr std::uint8_t kTargetMacOption = 2;
constexpr std::uint32_t kSolicited = 1U << 30U;
constexpr std::uint32_t kOverride = 1U << 29U;
// No router has passed on a packet that still has this.
constexpr std::uint8_t kFullHopLimit = 255;

IpAddress link_group(std::uint8_t number) {
  IpAddress group{{0xff, 2}};
  group.bytes.back() = number;
  return group;
}

IpAddress solicited_group(const IpAddress& address) {
  const ByteArray<16>& bytes = address.bytes;
  return {{0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, bytes[13], bytes[14], bytes[15]}};
}

Mac mac_of_group(const IpAddress& group) {
  return {0x33, 0x33, group.bytes[12], group.bytes[13], group.bytes[14], group.bytes[15]};
}

Bytes arp_frame(const Site& site, const Mac& to, std::uint16_t operation, const IpAddress& target) {
  Bytes frame(kSmallestFrame);
  SpanWriter out{frame};
  out.bytes(to).bytes(site.mac).u16(kTypeArp).u48(kArpKinds).u16(operation);
  out.bytes(site.mac).bytes(site.v4.own.address.octets());
  out.bytes(operation == kArpReply ? to : Mac{}).bytes(target.octets());
  return frame;
}

Bytes ip_frame(const Site& site, const Mac& to, const IpHeader& header, ByteView payload) {
  Bytes frame(kEthernetSize + ip_size(header.v4) + payload.size());
  copy_bytes(payload, MutableBytes{frame}.last(payload.size()));
  write_headers(frame, site.mac, to, header);
  return frame;
}

// The message's checksum must be zero so far.
Bytes icmp_frame(const Site& site, const Mac& to, const IpHeader& header, ByteView message) {
  Bytes frame = ip_frame(site, to, header, message);
  const MutableBytes placed = MutableBytes{frame}.last(message.size());
  SpanWriter{placed.subspan(2)}.u16(0xffffU - payload_sum(header.v4, header.protocol, placed));
  return frame;
}

Bytes neighbour_frame(const Site& site, const Mac& to_mac, const IpAddress& to, std::uint8_t type,
                      std::uint32_t flags, const IpAddress& target) {
  Writer message;
  message.u8(type).u8(0).u16(0).u32(flags).bytes(target.bytes);
  message.u8(type == kSolicitation ? kSourceMacOption : kTargetMacOption).u8(1).bytes(site.mac);
  return icmp_frame(site, to_mac, {false, site.v6->own.address, to, kIcmp6, kFullHopLimit}, message.view());
}

}  // namespace

std::optional<Discovery> read_arp(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u48() == kArpKinds);
  const std::uint16_t operation = in.u16();
  Discovery message{.asks = operation == kArpRequest, .mac = in.array<6>()};
  message.sender = IpAddress::v4(in.u32());
  in.take(sizeof(Mac));
  message.wanted = IpAddress::v4(in.u32());
  in.require((message.asks || operation == kArpReply) && !is_group(*message.mac));
  return in.ok() ? std::optional{message} : std::nullopt;
}

std::optional<Discovery> read_neighbour_message(const IpView& packet) {
  Reader in{packet.payload};
  const std::uint8_t type = in.u8();
  Discovery message{.asks = type == kSolicitation};
  in.require(!packet.header.v4 && packet.header.hop_limit == kFullHopLimit);
  in.require((message.asks || type == kAdvertisement) && in.u8() == 0);
  in.u16();
  message.overrides = (in.u32() & kOverride) != 0 || message.asks;
  message.wanted.bytes = in.array<16>();
  message.sender = message.asks ? packet.header.from : message.wanted;
  in.require(is_unicast(message.wanted, false));
  in.require(is_unicast(message.sender, false) || message.sender == IpAddress{});
  while (in.remaining() > 0) {
    const std::uint8_t option = in.u8();
    const std::size_t units = in.u8();
    in.require(units > 0);
    Reader value{in.take(8 * units - 2)};
    if (option != (message.asks ? kSourceMacOption : kTargetMacOption)) continue;
    message.mac = value.array<6>();
    in.require(value.done() && !is_group(*message.mac));
  }
  return in.ok() ? std::optional{message} : std::nullopt;
}

bool is_ping(const IpView& packet) {
  Reader in{packet.payload};
  in.require(in.u8() == (packet.header.v4 ? 8 : 128) && in.u8() == 0);
  in.u48();
  return in.ok() && kEthernetSize + ip_size(packet.header.v4) + packet.payload.size() <= kLargestFrame;
}

Bytes ping_answer(const Site& site, const Mac& to, const IpView& ping) {
  const IpHeader& header = ping.header;
  Bytes message = to_bytes(ping.payload);
  SpanWriter{message}.u8(header.v4 ? 0 : 129).u8(0).u16(0);
  return icmp_frame(site, to, {header.v4, header.to, header.from, header.protocol}, message);
}

Bytes question_for(const Site& site, const IpAddress& wanted) {
  if (wanted.is_v4()) return arp_frame(site, kBroadcast, kArpRequest, wanted);
  const IpAddress group = solicited_group(wanted);
  return neighbour_frame(site, mac_of_group(group), group, kSolicitation, 0, wanted);
}

Bytes answer_to(const Site& site, const Mac& to, const Discovery& question) {
  if (question.wanted.is_v4()) return arp_frame(site, to, kArpReply, question.sender);
  if (question.sender != IpAddress{})
    return neighbour_frame(site, to, question.sender, kAdvertisement, kSolicited | kOverride,
                           question.wanted);
  const IpAddress everyone = link_group(1);
  return neighbour_frame(site, mac_of_group(everyone), everyone, kAdvertisement, kOverride, question.wanted);
}

Bytes listener_report(const Site& site) {
  constexpr ByteArray<8> kRouterAlert{kIcmp6, 0, 5, 2, 0, 0, 1, 0};
  constexpr std::uint8_t kFromAnySource = 4;
  const Mac& mac = site.mac;
  const IpAddress link_local{{0xfe, 0x80, 0, 0, 0, 0, 0, 0, static_cast<std::uint8_t>(mac[0] ^ 2U), mac[1],
                              mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}};
  IpHeader header{false, link_local, link_group(0x16), kIcmp6, 1};
  Writer message;
  message.u8(kListenerReport).u8(0).u16(0).u16(0).u16(1);
  message.u8(kFromAnySource).u8(0).u16(0).bytes(solicited_group(site.v6->own.address).bytes);
  // The checksum leaves out the hop-by-hop header, so it is made before that goes in.
  const Bytes plain = icmp_frame(site, {}, header, message.view());
  header.protocol = 0;
  return ip_frame(site, mac_of_group(header.to), header,
                  Writer{}.bytes(kRouterAlert).bytes(ByteView{plain}.last(message.view().size())).view());
}

}  // namespace spindrift::ether
