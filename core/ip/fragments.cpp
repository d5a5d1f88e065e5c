#include "core/ip/fragments.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kSmallestIpv4Mtu = 576;
constexpr std::size_t kSmallestIpv6Mtu = 1280;
constexpr std::uint8_t kFragmentHeader = 44;
constexpr std::size_t kFragmentHeaderSize = 8;
constexpr std::size_t kNextHeaderOffset = 6;

// In the smallest pieces, since whatever else is wrong with the path would be reported of a fragment.
void write_ipv6_fragments(ByteView packet, std::uint32_t id, const PacketWriter& write) {
  constexpr std::size_t kStep = kSmallestIpv6Mtu - ip_header_size(true) - kFragmentHeaderSize;
  const ByteView payload = packet.subspan(ip_header_size(true));
  ByteArray<kSmallestIpv6Mtu> room{};
  for (std::size_t offset = 0; offset < payload.size(); offset += kStep) {
    const bool more = offset + kStep < payload.size();
    SpanWriter writer{room};
    writer.bytes(packet.first(ip_header_size(true))).u8(packet[kNextHeaderOffset]).u8(0);
    writer.u16(offset | (more ? 1U : 0U))
        .u32(id)
        .bytes(payload.subspan(offset, more ? kStep : std::dynamic_extent));
    room[kNextHeaderOffset] = kFragmentHeader;
    refresh_ip_header(writer.written());
    write(writer.written(), 0);
  }
}

}  // namespace

void write_to_fit(MutableBytes packet, std::size_t mtu, Random& random, const PacketWriter& write) {
  const bool ipv6 = packet[0] >> 4U == 6;
  if (ipv6 && packet.size() > std::max(mtu, kSmallestIpv6Mtu))
    return write_ipv6_fragments(packet, static_cast<std::uint32_t>(random.u64()), write);
  if (!ipv6 && packet.size() > kSmallestIpv4Mtu) {
    SpanWriter{packet.subspan(4)}.u16(random.u64()).u16(0);  // An id, and no DF.
    refresh_ip_header(packet);
  }
  write(packet, 0);
}

std::optional<Reassembler::Fragment> Reassembler::parse(ByteView bytes) {
  Reader reader{bytes};
  Fragment fragment;
  const std::size_t first = reader.u8();
  const bool ipv6 = first >> 4U == 6;
  if (ipv6) {
    reader.take(3);  // Traffic class and flow label.
    reader.require(reader.u16() + ip_header_size(true) == bytes.size());
    reader.require(reader.u8() == kFragmentHeader);
    reader.take(1);  // Hop limit.
    fragment.key.source.bytes = reader.array<16>();
    fragment.key.destination.bytes = reader.array<16>();
    reader.require(!fragment.key.source.is_v4() && !fragment.key.destination.is_v4());
    fragment.key.protocol = reader.u8();
    reader.take(1);
    const unsigned place = reader.u16();
    fragment.offset = place & ~7U;
    fragment.last = (place & 1U) == 0;
    fragment.key.id = reader.u32();
  } else {
    reader.require(first >= 0x45 && first <= 0x4f);
    reader.take(1);  // TOS.
    reader.require(reader.u16() == bytes.size());
    fragment.key.id = reader.u16();
    const std::size_t place = reader.u16();
    fragment.offset = (place & 0x1fffU) * 8;
    fragment.last = (place & 0x2000U) == 0;
    reader.require(fragment.offset != 0 || !fragment.last);
    reader.take(1);  // TTL.
    fragment.key.protocol = reader.u8();
    reader.take(2);  // Checksum.
    fragment.key.source = IpAddress::v4(reader.u32());
    fragment.key.destination = IpAddress::v4(reader.u32());
    reader.take((first & 0x0fU) * 4 - ip_header_size(false));  // Options.
  }
  fragment.data = reader.rest();
  reader.require(!fragment.data.empty() && (fragment.last || fragment.data.size() % 8 == 0));
  reader.require(ip_header_size(ipv6) + fragment.offset + fragment.data.size() <= kMaxIpPacketSize);
  return reader.ok() ? std::optional{fragment} : std::nullopt;
}

Reassembler::Result Reassembler::add(Instant now, ByteView bytes) {
  const std::optional<Fragment> fragment = parse(bytes);
  if (!fragment) return {};
  while (!partials_.empty() && now - partials_.front().began > kLongestWait) partials_.pop_front();
  auto partial = std::ranges::find(partials_, fragment->key, &Partial::key);
  if (partial == partials_.end()) {
    if (partials_.size() == kMostPackets) partials_.pop_front();
    partial = partials_.insert(partials_.end(), {fragment->key, now});
  }
  Result result{.accepted = insert(*partial, *fragment)};
  if (result.accepted && partial->size == partial->received) result.whole = join(*partial);
  if (!result.accepted || !result.whole.empty()) partials_.erase(partial);
  return result;
}

bool Reassembler::insert(Partial& partial, const Fragment& fragment) {
  const std::size_t end = fragment.offset + fragment.data.size();
  const auto next = partial.pieces.lower_bound(fragment.offset);
  if (next != partial.pieces.end() && (fragment.last || next->first < end)) return false;
  if (next != partial.pieces.begin()) {
    const auto& [offset, data] = *std::prev(next);
    if (offset + data.size() > fragment.offset) return false;
  }
  if (end > partial.size.value_or(end) || partial.pieces.size() == kMostFragments) return false;
  if (fragment.last) partial.size = end;
  partial.pieces.emplace_hint(next, fragment.offset, to_bytes(fragment.data));
  partial.received += fragment.data.size();
  return true;
}

Bytes Reassembler::join(const Partial& partial) {
  const Key& key = partial.key;
  Writer writer;
  if (key.source.is_v4()) {
    writer.u32(0x45000000).u32(0).u8(1).u8(key.protocol).u16(0);
  } else {
    writer.u32(0x60000000).u16(0).u8(key.protocol).u8(1);
  }
  writer.bytes(key.source.octets()).bytes(key.destination.octets());
  for (const auto& [offset, data] : partial.pieces) writer.bytes(data);
  Bytes whole = writer.finish();
  refresh_ip_header(whole);
  return whole;
}

}  // namespace spindrift
