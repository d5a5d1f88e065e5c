#include "core/base/special_addresses.hpp"

#include <algorithm>
#include <vector>

namespace spindrift {
namespace {

std::vector<IpPrefix> prefixes_of(std::initializer_list<std::string_view> texts) {
  std::vector<IpPrefix> prefixes;
  for (const std::string_view text : texts) {
    if (const std::optional<IpPrefix> prefix = IpPrefix::parse(text)) prefixes.push_back(*prefix);
  }
  return prefixes;
}

std::optional<IpPrefix> first_holding(const std::vector<IpPrefix>& prefixes, const IpAddress& address) {
  const auto found =
      std::ranges::find_if(prefixes, [&](const IpPrefix& each) { return each.contains(address); });
  return found != prefixes.end() ? std::optional{*found} : std::nullopt;
}

}  // namespace

bool never_leaves_its_link(const IpAddress& address) {
  static const std::vector<IpPrefix> ranges = prefixes_of(
      {"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/96", "fe80::/10", "ff00::/8"});
  return first_holding(ranges, address).has_value();
}

const std::vector<IpPrefix>& private_ranges() {
  // Azure gives each guest its settings and secrets at the lone address. The last four are all of IPv6 that
  // lies outside 2000::/3.
  static const std::vector<IpPrefix> ranges =
      prefixes_of({"10.0.0.0/8",      "100.64.0.0/10",  "168.63.129.16/32",
                   "172.16.0.0/12",   "192.0.0.0/24",   "192.0.2.0/24",
                   "192.88.99.0/24",  "192.168.0.0/16", "198.18.0.0/15",
                   "198.51.100.0/24", "203.0.113.0/24", "2001::/32",
                   "2001:2::/48",     "2001:db8::/32",  "2002::/16",
                   "3fff::/20",       "fc00::/7",       "::/3",
                   "4000::/2",        "8000::/1"});
  return ranges;
}

std::optional<IpPrefix> private_range_of(const IpAddress& address) {
  return first_holding(private_ranges(), address);
}

}  // namespace spindrift
