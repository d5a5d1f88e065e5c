#include "dns/hook/routing_domains.hpp"

#include <fmt/core.h>

namespace spindrift {
namespace {

// resolved refuses a whole list that is too long, or that holds one bad name.
constexpr std::size_t kMostRoutingDomains = 256;
constexpr std::size_t kLongestDomain = 253;
constexpr std::size_t kLongestDomainLabel = 63;

bool is_plain_domain(std::string_view domain) {
  if (domain.size() > kLongestDomain) return false;
  for (std::size_t start = 0, end = 0; end != domain.size(); start = end + 1) {
    end = std::min(domain.find('.', start), domain.size());
    if (end == start || end - start > kLongestDomainLabel) return false;
  }
  return !domain.empty() &&
         domain.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

// A zone ends at a whole label, so one range may take several.
std::vector<std::string> reverse_zones(const IpPrefix& range) {
  const bool ipv4 = range.address.is_v4();
  const unsigned label_bits = ipv4 ? 8 : 4;
  const ByteView octets = range.address.octets();
  std::vector<std::string> zones{ipv4 ? "in-addr.arpa" : "ip6.arpa"};
  for (unsigned at = 0; at < range.length; at += label_bits) {
    const unsigned count = 1U << (at + label_bits - std::min(at + label_bits, range.length));
    const unsigned value = ipv4 ? octets[at / 8] : (unsigned{octets[at / 8]} >> (4 - at % 8)) & 0xfU;
    const std::string parent = zones.front();
    zones.clear();
    for (unsigned label = value - value % count; zones.size() < count; ++label)
      zones.push_back(ipv4 ? fmt::format("{}.{}", label, parent) : fmt::format("{:x}.{}", label, parent));
  }
  return zones;
}

}  // namespace

std::set<std::string> routing_domains(const HookWish& wish, const std::vector<std::string>& searched,
                                      const std::vector<std::string>& claimed) {
  std::set<std::string> domains{"anon", "use-application-dns.net"};
  const auto add = [&](const std::string& domain) {
    if (domains.size() < kMostRoutingDomains && is_plain_domain(domain)) domains.insert(domain);
  };
  // The last two outrank a link's implicit claim on reverse look-ups in its subnet.
  if (wish.everything) domains.insert({".", "in-addr.arpa", "ip6.arpa"});
  // When shop.anon fails, the C library tries shop.anon.lan.
  for (const std::string& domain : searched) add("anon." + domain);
  for (const IpPrefix& range : wish.private_ranges) {
    for (const std::string& zone : reverse_zones(range)) add(zone);
  }
  if (wish.everything) {
    for (const std::string& domain : claimed) add(domain);
  }
  return domains;
}

}  // namespace spindrift
