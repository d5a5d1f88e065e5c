#pragma once

#include "core/base/address.hpp"

namespace spindrift {

using Mac = ByteArray<6>;

inline bool is_group(const Mac& mac) { return (mac[0] & 1U) != 0; }

// IpAddress::is_v4(), without a call for each cell.
inline bool is_mapped(const IpAddress& address) {
  constexpr ByteArray<12> kPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::memcmp(address.bytes.data(), kPrefix.data(), kPrefix.size()) == 0;
}

// Whether one other machine could have this address. Link-local ones count.
inline bool is_unicast(const IpAddress& address, bool v4) {
  const std::uint8_t first = address.bytes[v4 ? 12 : 0];
  return v4 ? first != 0 && first != 127 && first < 224 : first != 0 && first != 0xff;
}

// Where a port stands in one version of IP.
struct Subnet {
  IpPrefix own;  // The port's address, with the length of the prefix that is on the link.
  std::optional<IpAddress> gateway{};

  bool operator==(const Subnet&) const = default;
};

// Where a port stands on its Ethernet.
struct Site {
  Mac mac{};
  Subnet v4{};
  std::optional<Subnet> v6{};
  std::uint16_t port = 0;

  [[nodiscard]] const Subnet* subnet(bool of_v4) const {
    if (of_v4) return &v4;
    return v6 ? &*v6 : nullptr;
  }
  [[nodiscard]] bool is_gateway(const IpAddress& address) const {
    return address == v4.gateway || (v6 && address == v6->gateway);
  }
};

}  // namespace spindrift
