#include "tests/lab/wire/frame.hpp"

#include <netinet/in.h>

#include <algorithm>

#include "core/base/reader.hpp"

namespace spindrift::wire {
namespace {

// struct virtio_net_hdr, in the host's byte order. The kernel's header for it does not compile as C++.
struct Offload {
  std::uint8_t flags;
  std::uint8_t gso_type;
  std::uint16_t header_size;
  std::uint16_t gso_size;
  std::uint16_t checksum_start;
  std::uint16_t checksum_offset;
};
constexpr std::uint8_t kGsoNone = 0;
constexpr std::uint8_t kGsoUdp = 5;
constexpr std::size_t kIpAt = sizeof(Offload) + 14;
constexpr std::size_t kIpv4HeaderSize = 20;
constexpr std::size_t kIpv6HeaderSize = 40;
constexpr std::size_t kUdpHeaderSize = 8;
constexpr std::size_t kTcpHeaderSize = 20;
constexpr std::uint16_t kEtherTypeIpv6 = 0x86dd;

Offload offload_of(ByteView frame) {
  Offload offload{};
  std::memcpy(&offload, frame.first<sizeof offload>().data(), sizeof offload);
  return offload;
}

void store(MutableBytes field, std::uint64_t value) {
  for (std::size_t i = field.size(); i-- > 0; value >>= 8U) field[i] = static_cast<std::uint8_t>(value);
}

void advance(MutableBytes field, std::uint64_t amount) {
  store(field, Reader{field}.integer(field.size()) + amount);
}

std::uint64_t ones_complement_sum(ByteView words, std::uint64_t sum) {
  for (Reader reader{words}; reader.remaining() > 0;) sum += reader.u16();
  while (sum > 0xffff) sum = (sum & 0xffffU) + (sum >> 16U);
  return sum;
}

}  // namespace

std::optional<Frame> Frame::parse(ByteView bytes) {
  Frame frame;
  frame.bytes_ = bytes;
  Reader reader{bytes};
  reader.take(sizeof(Offload));
  const auto destination = reader.array<6>();
  reader.take(6);
  frame.ipv6_ = reader.u16() == kEtherTypeIpv6;
  if (!reader.ok()) return std::nullopt;
  frame.port_ = (destination.front() & 1U) != 0 ? 0 : destination.back();

  const Offload offload = offload_of(bytes);
  if (offload.gso_type == kGsoNone) return frame;
  frame.udp_ = offload.gso_type == kGsoUdp;
  frame.segment_size_ = offload.gso_size;
  frame.transport_at_ = sizeof(Offload) + offload.checksum_start;
  reader.require(frame.transport_at_ >= kIpAt + (frame.ipv6_ ? kIpv6HeaderSize : kIpv4HeaderSize));
  reader.take(frame.transport_at_ - kIpAt);
  if (frame.udp_) {
    reader.take(kUdpHeaderSize);
  } else {
    const std::size_t words = reader.array<kTcpHeaderSize>()[12] >> 4U;
    reader.take(words * 4 - kTcpHeaderSize);
  }
  if (reader.remaining() == 0 || frame.segment_size_ == 0) return std::nullopt;
  frame.payload_at_ = bytes.size() - reader.remaining();
  frame.packets_ = (reader.remaining() + frame.segment_size_ - 1) / frame.segment_size_;
  return frame;
}

Bytes Frame::slice(std::size_t first, std::size_t count) const {
  const ByteView rest = bytes_.subspan(payload_at_ + first * segment_size_);
  const ByteView payload = rest.first(std::min(rest.size(), count * segment_size_));
  Bytes slice(payload_at_ + payload.size());
  copy_bytes(bytes_.first(payload_at_), slice);
  copy_bytes(payload, MutableBytes{slice}.subspan(payload_at_));

  Offload offload = offload_of(bytes_);
  offload.header_size = static_cast<std::uint16_t>(payload_at_ - sizeof offload);
  if (count == 1) {
    offload.gso_type = kGsoNone;
    offload.gso_size = 0;
  }
  std::memcpy(slice.data(), &offload, sizeof offload);
  fix_ip_header(slice, first);
  fix_transport_header(slice, first, first + count == packets_);
  return slice;
}

void Frame::fix_ip_header(MutableBytes slice, std::size_t first) const {
  const MutableBytes ip = slice.subspan(kIpAt);
  if (ipv6_) {
    store(ip.subspan(4, 2), ip.size() - kIpv6HeaderSize);
    return;
  }
  const MutableBytes checksum = ip.subspan(10, 2);
  store(ip.subspan(2, 2), ip.size());
  advance(ip.subspan(4, 2), first);
  store(checksum, 0);
  store(checksum, ~ones_complement_sum(ip.first(transport_at_ - kIpAt), 0));
}

void Frame::fix_transport_header(MutableBytes slice, std::size_t first, bool last) const {
  constexpr std::uint8_t kFinAndPush = 0x09;
  const MutableBytes transport = slice.subspan(transport_at_);
  if (udp_) {
    store(transport.subspan(4, 2), transport.size());
  } else {
    advance(transport.subspan(4, 4), first * segment_size_);
    if (!last) transport[13] &= static_cast<std::uint8_t>(~kFinAndPush);
  }
  // An offloaded checksum field holds only the sum of the pseudo-header.
  const ByteView addresses = ipv6_ ? slice.subspan(kIpAt + 8, 32) : slice.subspan(kIpAt + 12, 8);
  store(transport.subspan(udp_ ? 6 : 16, 2),
        ones_complement_sum(addresses, transport.size() + (udp_ ? IPPROTO_UDP : IPPROTO_TCP)));
}

}  // namespace spindrift::wire
