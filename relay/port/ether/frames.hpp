#pragma once

#include "core/base/drops.hpp"
#include "core/base/reader.hpp"
#include "core/base/writer.hpp"
#include "relay/port/ether/site.hpp"

// Ethernet, IP and UDP headers. There are no VLAN tags, IP options, extension headers or fragments.
namespace spindrift::ether {

inline constexpr std::uint16_t kTypeIpv4 = 0x0800;
inline constexpr std::uint16_t kTypeArp = 0x0806;
inline constexpr std::uint16_t kTypeIpv6 = 0x86dd;
inline constexpr std::uint8_t kIcmp = 1;
inline constexpr std::uint8_t kUdp = 17;
inline constexpr std::uint8_t kIcmp6 = 58;

inline constexpr std::size_t kEthernetSize = 14;
inline constexpr std::size_t kUdpSize = 8;
inline constexpr std::size_t kLargestFrame = kEthernetSize + 1500;
inline constexpr Mac kBroadcast{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

constexpr std::size_t ip_size(bool v4) { return v4 ? 20 : 40; }
constexpr std::size_t udp_headers_size(bool v4) { return kEthernetSize + ip_size(v4) + kUdpSize; }

struct IpHeader {
  bool v4 = true;
  IpAddress from{};
  IpAddress to{};
  std::uint8_t protocol = 0;
  std::uint8_t hop_limit = 64;
};

struct IpView {
  IpHeader header;
  ByteView payload;  // Without the frame's padding.
};

// Reads what follows an Ethernet header, and returns why not if it cannot.
std::optional<Drop> read_ip(ByteView bytes, bool v4, IpView& packet);

// Over the pseudo-header, where the protocol has one, and the payload, which must lie behind its IP header.
std::uint16_t payload_sum(bool v4, std::uint8_t protocol, ByteView payload);

// Fills in the Ethernet and IP headers of a frame whose payload is in place.
void write_headers(MutableBytes frame, const Mac& from, const Mac& to, const IpHeader& header);

// The same with UDP's. For a device that makes checksums, that field gets the sum of the pseudo-header.
void write_udp_headers(MutableBytes frame, const Site& site, const Mac& next_hop, const Endpoint& to, bool v4,
                       bool device_sums);

}  // namespace spindrift::ether
