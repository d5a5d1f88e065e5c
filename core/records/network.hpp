#pragma once

#include "core/base/address.hpp"
#include "core/base/time.hpp"
#include "core/records/identity.hpp"

namespace spindrift {

inline constexpr std::uint16_t kDefaultPort = 7337;
inline constexpr std::size_t kMostAuthorities = 15;

struct Authority {
  PublicIdentity identity;
  std::vector<Endpoint> addresses;
};

// What a network file says: all that a node trusts before it has spoken to anyone.
struct Network {
  std::string name;
  std::vector<Authority> authorities;
  // Each node keeps the first 1/64 of the range for itself and its visitors; the rest is leased.
  IpPrefix ipv4_range{IpAddress::v4(0x0ac00000), 10};
  // The leading zero bits that a claim's puzzle must have.
  unsigned puzzle_bits = 16;
  Duration list_period = 5s;

  [[nodiscard]] std::size_t majority() const { return authorities.size() / 2 + 1; }
  [[nodiscard]] std::uint32_t range_size() const { return 1U << (32 - ipv4_range.length); }
  [[nodiscard]] std::uint32_t local_size() const { return range_size() / 64; }
  [[nodiscard]] bool is_lease(std::uint32_t address) const {
    const std::uint32_t offset = address - ipv4_range.address.v4_value();
    return offset >= local_size() && offset < range_size();
  }
};

}  // namespace spindrift
