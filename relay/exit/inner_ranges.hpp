#pragma once

#include "core/base/address.hpp"
#include "core/base/random.hpp"

namespace spindrift {

// The addresses under which the exit's kernel knows its clients. Each has a number, and an address in either
// family. None of them leaves the machine.
class InnerRanges {
 public:
  // Throws UserError if the routes leave no range free.
  InnerRanges(std::span<const IpPrefix> local_routes, Random& random);

  [[nodiscard]] const IpPrefix& range(bool ipv6) const { return ipv6 ? ipv6_ : ipv4_; }
  [[nodiscard]] IpAddress address_of(std::uint16_t number, bool ipv6) const;
  [[nodiscard]] std::optional<std::uint16_t> number_at(const IpAddress& address) const;

  // The lower numbers, and the last, are no client's.
  static constexpr std::uint16_t kProbeSource = 1;
  static constexpr std::uint16_t kProbeDestination = 2;
  static constexpr std::uint16_t kFirstClient = 3;
  static constexpr std::uint16_t kLastClient = 65534;

 private:
  IpPrefix ipv4_;
  IpPrefix ipv6_;
};

}  // namespace spindrift
