#include "relay/exit/inner_ranges.hpp"

#include <algorithm>

#include "core/base/reader.hpp"
#include "core/base/user_error.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {

IpPrefix free_ipv4_range(std::span<const IpPrefix> local_routes) {
  // The first two bytes: 198.18.0.0/15, which is for benchmarks, then 10.0.0.0/8 below where clients put the
  // overlay, then 172.16.0.0/12.
  constexpr std::array<std::pair<unsigned, unsigned>, 3> kSpans{
      {{0xc613, 0xc612}, {0x0abf, 0x0a00}, {0xac1f, 0xac10}}};
  for (const auto& [highest, lowest] : kSpans) {
    for (unsigned start = highest; start >= lowest; --start) {
      const IpPrefix range{IpAddress::v4(start << 16U), 16};
      if (std::ranges::none_of(local_routes, [&](const IpPrefix& route) { return route.overlaps(range); }))
        return range;
    }
  }
  throw UserError{
      "this machine's routes leave no private /16 free for the exit's clients; remove the routes to "
      "198.18.0.0/15, or run the exit at the application level"};
}

}  // namespace

InnerRanges::InnerRanges(std::span<const IpPrefix> local_routes, Random& random)
    : ipv4_{free_ipv4_range(local_routes)}, ipv6_{.length = 112} {
  ipv6_.address.bytes[0] = 0xfd;  // Random, so it is nobody else's (RFC 4193).
  random.fill(MutableBytes{ipv6_.address.bytes}.subspan(1, 7));
}

IpAddress InnerRanges::address_of(std::uint16_t number, bool ipv6) const {
  IpAddress address = range(ipv6).address;
  SpanWriter{MutableBytes{address.bytes}.last(2)}.u16(number);
  return address;
}

std::optional<std::uint16_t> InnerRanges::number_at(const IpAddress& address) const {
  const std::uint16_t number = Reader{ByteView{address.bytes}.last(2)}.u16();
  return address == address_of(number, !address.is_v4()) ? std::optional{number} : std::nullopt;
}

}  // namespace spindrift
