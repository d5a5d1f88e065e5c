#include "dns/policy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/special_addresses.hpp"
#include "core/base/text.hpp"

namespace spindrift {
namespace {
using Labels = std::span<const std::string>;
using Action = DnsDecision::Action;

constexpr std::string_view kAnon = "anon";
constexpr std::array<std::string_view, 6> kGenericDomains{"com", "net", "org", "edu", "gov", "info"};
constexpr std::array<std::string_view, 10> kLanDomains{"local",       "lan",       "home.arpa", "internal",
                                                       "localdomain", "localhost", "home",      "corp",
                                                       "intranet",    "private"};
// NS, DS and DNSKEY, which a validating resolver asks of top-level domains.
constexpr std::array<std::uint16_t, 3> kDelegationTypes{2, 43, 48};
constexpr std::string_view kHexDigits = "0123456789abcdef";

DnsDecision answer(DnsRcode rcode) { return {.action = Action::kAnswer, .rcode = rcode}; }

bool is_letter(char c) { return c >= 'a' && c <= 'z'; }

bool is_host_label(std::string_view label) {
  return label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string_view::npos;
}

bool is_ambiguous(std::string_view label) {
  return std::ranges::any_of(label, [](unsigned char c) { return c == '.' || c < ' ' || c == 0x7f; });
}

bool is_public_top_level(const std::string& label) {
  return (label.size() == 2 && std::ranges::all_of(label, is_letter)) ||
         std::ranges::count(kGenericDomains, label) > 0;
}

bool has_search_suffix(Labels labels, const std::vector<std::string>& search_domains) {
  for (std::size_t i = 1; i + 1 < labels.size(); ++i) {
    if (labels[i] != kAnon) continue;
    if (i + 2 != labels.size() || !is_public_top_level(labels.back())) return true;
    if (std::ranges::count(search_domains, labels.back()) > 0) return true;
  }
  return false;
}

// As much of an address as the labels before in-addr.arpa spell out.
IpPrefix reversed_ipv4(Labels labels) {
  std::uint32_t value = 0;
  unsigned length = 0;
  for (auto label = labels.rbegin(); label != labels.rend() && length < 32; ++label) {
    const auto octet = parse_number(*label, 0xff);
    if (!octet) break;
    length += 8;
    value |= static_cast<std::uint32_t>(*octet << (32 - length));
  }
  return {IpAddress::v4(value), length};
}

IpPrefix reversed_ipv6(Labels labels) {
  IpPrefix prefix;
  for (auto label = labels.rbegin(); label != labels.rend() && prefix.length < 128; ++label) {
    const std::size_t nibble = kHexDigits.find(*label);
    if (label->size() != 1 || nibble == std::string_view::npos) break;
    prefix.address.bytes[prefix.length / 8] |= static_cast<std::uint8_t>(nibble << (4 - prefix.length % 8));
    prefix.length += 4;
  }
  return prefix;
}

// `arpa` need not be last: a search domain may follow it.
template <class Test>
bool asks_reverse_of(Labels labels, Test matches) {
  for (std::size_t i = 0; i + 1 < labels.size(); ++i) {
    if (labels[i + 1] != "arpa" || (labels[i] != "in-addr" && labels[i] != "ip6")) continue;
    if (matches(labels[i] == "ip6" ? reversed_ipv6(labels.first(i)) : reversed_ipv4(labels.first(i))))
      return true;
  }
  return false;
}

bool is_private_reverse(Labels labels, const std::vector<IpPrefix>& ranges) {
  return asks_reverse_of(labels, [&](const IpPrefix& asked) {
    return std::ranges::any_of(ranges, [&](const IpPrefix& range) {
      return asked.length >= range.length && range.contains(asked.address);
    });
  });
}

bool is_lan_range(const IpPrefix& asked) {
  if (const auto range = private_range_of(asked.address)) return asked.length >= range->length;
  return asked.length >= 16 && never_leaves_its_link(asked.address);
}

bool is_lan_name(Labels labels, const std::string& name, const std::vector<std::string>& search_domains) {
  const auto holds = [dotted = "." + name](std::string_view domain) {
    return dotted.ends_with(fmt::format(".{}", domain));
  };
  // Or a DHCP server could switch off all of .com.
  const auto is_searched = [&](const std::string& domain) {
    return !is_public_top_level(domain) && holds(domain);
  };
  return std::ranges::any_of(kLanDomains, holds) || std::ranges::any_of(search_domains, is_searched) ||
         asks_reverse_of(labels, is_lan_range);
}

}  // namespace

DnsDecision DnsPolicy::decide(const DnsQuery& query) const {
  if (query.edns && query.edns->version != 0) return answer(DnsRcode::kBadVersion);
  std::vector<std::string> labels = query.question.labels;
  for (std::string& label : labels) label = to_lower(label);
  std::string name = fmt::to_string(fmt::join(labels, "."));

  if (!labels.empty() && labels.back() == kAnon) {
    // NXDOMAIN for the domain itself would deny every name under it (RFC 8020).
    if (labels.size() == 1) return answer(DnsRcode::kNoError);
    if (!std::ranges::all_of(labels, is_host_label)) return answer(DnsRcode::kNoSuchName);
    return {.action = Action::kResolveAnon, .name = std::move(name)};
  }
  if (std::ranges::any_of(labels, is_ambiguous)) return answer(DnsRcode::kRefused);
  if (has_search_suffix(labels, search_domains) || is_private_reverse(labels, private_ranges) ||
      name == "use-application-dns.net") {
    return answer(DnsRcode::kNoSuchName);
  }
  if (through_exit) {
    const bool bare_host =
        labels.size() == 1 && std::ranges::count(kDelegationTypes, query.question.type) == 0;
    if (bare_host || is_lan_name(labels, name, search_domains)) return answer(DnsRcode::kNoSuchName);
  }
  return {.action = Action::kForward};
}

}  // namespace spindrift
