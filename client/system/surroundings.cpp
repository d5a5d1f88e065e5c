#include "client/system/surroundings.hpp"

#include <algorithm>

namespace spindrift {

bool is_lan_subnet(const IpPrefix& subnet) {
  constexpr std::array kRanges{"10.0.0.0/8",     "172.16.0.0/12", "192.168.0.0/16",
                               "169.254.0.0/16", "fc00::/7",      "fe80::/10"};
  return std::ranges::any_of(kRanges, [&](const char* text) {
    const std::optional<IpPrefix> range = IpPrefix::parse(text);
    return range && range->contains(subnet.address) && range->length <= subnet.length;
  });
}

IpPrefix network_of(IpPrefix prefix) {
  const MutableBytes octets = MutableBytes{prefix.address.bytes}.last(prefix.address.octets().size());
  for (std::size_t bit = prefix.length; bit < octets.size() * 8; ++bit) {
    octets[bit / 8] &= static_cast<std::uint8_t>(~(0x80U >> (bit % 8)));
  }
  return prefix;
}

}  // namespace spindrift
