#include "core/records/exit_policy.hpp"

#include <algorithm>

#include "core/base/special_addresses.hpp"

namespace spindrift {
namespace {

constexpr std::array kPolicyFlags{&ExitPolicy::packets, &ExitPolicy::ipv4, &ExitPolicy::ipv6,
                                  &ExitPolicy::tcp,     &ExitPolicy::udp,  &ExitPolicy::icmp};

ExitPolicy::Rule read_rule(Reader& in) {
  ExitPolicy::Rule rule{.allows = in.u8() != 0};
  const ByteView octets = in.sized(1);
  rule.prefix = {IpAddress::v4(0), in.u8()};
  in.require((octets.size() == 4 || octets.size() == 16) && rule.prefix.length <= 8 * octets.size());
  if (in.ok()) copy_bytes(octets, MutableBytes{rule.prefix.address.bytes}.last(octets.size()));
  in.require(rule.prefix.address.octets().size() == octets.size());
  return rule;
}

}  // namespace

std::vector<ExitPolicy::PortRange> ExitPolicy::all_but_mail() {
  return {{1, 24}, {26, 464}, {466, 586}, {588, 65535}};
}

bool ExitPolicy::allows(Protocol protocol, std::uint16_t port) const {
  if (protocol != Protocol::kTcp && !packets) return false;
  if (protocol == Protocol::kIcmp) return icmp;
  const auto range = std::ranges::lower_bound(ports, port, {}, &PortRange::last);
  return (protocol == Protocol::kTcp ? tcp : udp) && range != ports.end() && range->first <= port;
}

bool ExitPolicy::allows(const IpAddress& destination) const {
  if (!(destination.is_v4() ? ipv4 : ipv6) || never_leaves_its_link(destination)) return false;
  const std::optional<IpPrefix> reserved = private_range_of(destination);
  const Rule* decider = nullptr;
  for (const Rule& rule : rules) {
    if (!rule.prefix.contains(destination) || (reserved && rule.prefix.length < reserved->length)) continue;
    const auto rank = [](const Rule& each) { return std::pair{each.prefix.length, !each.allows}; };
    if (decider == nullptr || rank(rule) > rank(*decider)) decider = &rule;
  }
  return decider != nullptr ? decider->allows : !reserved;
}

bool ExitPolicy::is_name(std::string_view text) {
  const auto only = [&](std::string_view letters) { return text.find_first_not_of(letters) == text.npos; };
  return !text.empty() && text.size() <= kLongestName && only("abcdefghijklmnopqrstuvwxyz0123456789-") &&
         text.front() != '-' && text.back() != '-' && text != "auto" && text != "off" &&
         !(text.size() == 12 && only("0123456789abcdef"));
}

void ExitPolicy::write(Writer& out) const {
  unsigned flags = 0;
  for (std::size_t i = 0; i < kPolicyFlags.size(); ++i) flags |= this->*kPolicyFlags[i] ? 1U << i : 0U;
  out.sized(1, bytes_of(name)).u8(flags).u32(kbit_per_second).u8(ports.size());
  for (const PortRange& range : ports) out.u16(range.first).u16(range.last);
  out.u8(rules.size());
  for (const Rule& rule : rules)
    out.u8(rule.allows ? 1 : 0).sized(1, rule.prefix.address.octets()).u8(rule.prefix.length);
}

ExitPolicy ExitPolicy::read(Reader& in) {
  ExitPolicy policy{.name = std::string{text_of(in.sized(1))}, .ports = {}};
  in.require(is_name(policy.name));
  const unsigned flags = in.u8();
  for (std::size_t i = 0; i < kPolicyFlags.size(); ++i) policy.*kPolicyFlags[i] = (flags >> i & 1U) != 0;
  policy.kbit_per_second = in.u32();
  const std::size_t ranges = in.u8();
  in.require(ranges <= kMostPortRanges);
  for (std::size_t i = 0; i < ranges && in.ok(); ++i) {
    const PortRange range{in.u16(), in.u16()};
    in.require(range.first > (i == 0 ? 0 : policy.ports.back().last) && range.first <= range.last);
    policy.ports.push_back(range);
  }
  const std::size_t rules = in.u8();
  in.require(rules <= kMostRules);
  for (std::size_t i = 0; i < rules && in.ok(); ++i) policy.rules.push_back(read_rule(in));
  return policy;
}

}  // namespace spindrift
