#include "client/tunnel/address_plan.hpp"

#include <algorithm>
#include <bit>

#include "core/base/user_error.hpp"
#include "core/base/writer.hpp"
#include "core/records/names.hpp"

namespace spindrift {
namespace {

IpPrefix free_range(const Network& network, std::span<const IpPrefix> local_routes) {
  const auto is_free = [&](const IpPrefix& range) {
    return std::ranges::none_of(local_routes, [&](const IpPrefix& route) { return route.overlaps(range); });
  };
  if (is_free(network.ipv4_range)) return network.ipv4_range;
  // Private space, shared space, and last the reserved block, which some programs refuse.
  const std::array pools{IpPrefix{IpAddress::v4(0x0a000000), 8}, IpPrefix{IpAddress::v4(0x64400000), 10},
                         IpPrefix{IpAddress::v4(0xf0000000), 5}};
  for (const IpPrefix& pool : pools) {
    for (std::uint32_t end = 1U << (32 - pool.length); end >= network.range_size();
         end -= network.range_size()) {
      const IpPrefix range{IpAddress::v4(pool.address.v4_value() + end - network.range_size()),
                           network.ipv4_range.length};
      if (is_free(range)) return range;
    }
  }
  throw UserError{
      "this machine's routes leave no IPv4 range for .anon addresses; remove a route that covers " +
      network.ipv4_range.to_string()};
}

}  // namespace

AddressPlan::AddressPlan(const Network& network, std::span<const IpPrefix> local_routes)
    : network_base_{network.ipv4_range.address.v4_value()},
      local_size_{network.local_size()},
      range_{free_range(network, local_routes)} {}

bool AddressPlan::holds(const IpAddress& local) const {
  return range_.contains(local) || overlay_ipv6_range().contains(local);
}

IpAddress AddressPlan::of_lease(std::uint32_t leased) const {
  return IpAddress::v4(leased - network_base_ + range_.address.v4_value());
}

std::optional<IpAddress> AddressPlan::service_at(const IpAddress& local) const {
  if (overlay_ipv6_range().contains(local) && !local_ipv6_range().contains(local)) return local;
  const std::uint32_t offset = local.v4_value() - range_.address.v4_value();
  if (!range_.contains(local) || offset < local_size_) return std::nullopt;
  return IpAddress::v4(network_base_ + offset);
}

std::optional<std::uint32_t> AddressPlan::visitor_at(const IpAddress& local) const {
  if (!range_.contains(local) && !local_ipv6_range().contains(local)) return std::nullopt;
  const std::uint32_t number = local.v4_value() - (local.is_v4() ? range_.address.v4_value() : 0);
  return number >= first_visitor(0) && number < local_size_ ? std::optional{number} : std::nullopt;
}

IpPrefix AddressPlan::visitors_of(std::uint32_t service, bool ipv6) const {
  return {numbered(first_visitor(service), ipv6), (ipv6 ? 128U : 32U) - std::countr_zero(block_size())};
}

IpAddress AddressPlan::numbered(std::uint32_t number, bool ipv6) const {
  if (!ipv6) return IpAddress::v4(range_.address.v4_value() + number);
  IpAddress address = local_ipv6_range().address;
  SpanWriter{MutableBytes{address.bytes}.last(4)}.u32(number);
  return address;
}

}  // namespace spindrift
