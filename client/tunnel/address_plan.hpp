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
  // Where the flows that the stream catcher readdresses appear to come from.
  [[nodiscard]] IpAddress catcher(bool ipv6) const { return numbered(2, ipv6); }

  // Whether it lies in either of the overlay's ranges.
  [[nodiscard]] bool holds(const IpAddress& local) const;
  [[nodiscard]] IpAddress of_lease(std::uint32_t leased) const;
  // The address by which the directory knows a service; empty if `local` is not a service's.
  [[nodiscard]] std::optional<IpAddress> service_at(const IpAddress& local) const;

  // Visitors have numbers, each with an address in either family. Every service has a block of its own, whose
  // route prefers the service's address: a UDP server that is bound to every address then replies from it.
  static constexpr std::uint32_t kMostServices = 63;
  [[nodiscard]] std::uint32_t block_size() const { return local_size_ / (kMostServices + 1); }
  [[nodiscard]] std::uint32_t first_visitor(std::uint32_t service) const {
    return (service + 1) * block_size();
  }
  [[nodiscard]] IpPrefix visitors_of(std::uint32_t service, bool ipv6) const;
  [[nodiscard]] IpAddress of_visitor(std::uint32_t number, bool ipv6) const { return numbered(number, ipv6); }
  [[nodiscard]] std::optional<std::uint32_t> visitor_at(const IpAddress& local) const;

 private:
  [[nodiscard]] IpAddress numbered(std::uint32_t number, bool ipv6) const;

  std::uint32_t network_base_;
  std::uint32_t local_size_;
  IpPrefix range_;
};

}  // namespace spindrift
