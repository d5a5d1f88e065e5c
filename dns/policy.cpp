#include "dns/policy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"

namespace spindrift {
namespace {
using Labels = std::span<const std::string>;
using Action = DnsDecision::Action;

constexpr std::string_view kAnon = "anon";
constexpr std::array<std::string_view, 6> kGenericDomains{"com", "net", "org", "edu", "gov", "info"};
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
bool is_private_reverse(Labels labels, const std::vector<IpPrefix>& ranges) {
  for (std::size_t i = 0; i + 1 < labels.size(); ++i) {
    if (labels[i + 1] != "arpa" || (labels[i] != "in-addr" && labels[i] != "ip6")) continue;
    const IpPrefix asked =
        labels[i] == "ip6" ? reversed_ipv6(labels.first(i)) : reversed_ipv4(labels.first(i));
    for (const IpPrefix& range : ranges) {
      if (asked.length >= range.length && range.contains(asked.address)) return true;
    }
  }
  return false;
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
  return {.action = Action::kForward};
}

}  // namespace spindrift
