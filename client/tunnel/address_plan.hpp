#pragma once

#include "core/records/network.hpp"

namespace spindrift {

// The addresses that local programs see. None of them crosses the network, so where the network's range
// collides with a local route it is simply moved.
class AddressPlan {
 public:
  // Throws UserError if no range of the needed size is free.
  AddressPlan(const Network& network, std::span<const IpPrefix> local_routes);

  [[nodiscard]] const IpPrefix& ipv4_range() const { return range_; }
  [[nodiscard]] IpAddress own(bool ipv6) const { return numbered(1, ipv6); }

  [[nodiscard]] IpAddress of_lease(std::uint32_t leased) const;
  // The address by which the directory knows a service; empty if `local` is not a service's.
  [[nodiscard]] std::optional<IpAddress> service_at(const IpAddress& local) const;

  // Visitors have numbers below visitor_numbers(), each with an address in either family.
  [[nodiscard]] std::uint32_t visitor_numbers() const { return local_size_ - kFirstVisitor; }
  [[nodiscard]] IpAddress of_visitor(std::uint32_t number, bool ipv6) const {
    return numbered(kFirstVisitor + number, ipv6);
  }
  [[nodiscard]] std::optional<std::uint32_t> visitor_at(const IpAddress& local) const;

 private:
  static constexpr std::uint32_t kFirstVisitor = 257;

  [[nodiscard]] IpAddress numbered(std::uint32_t number, bool ipv6) const;

  std::uint32_t network_base_;
  std::uint32_t local_size_;
  IpPrefix range_;
};

}  // namespace spindrift
