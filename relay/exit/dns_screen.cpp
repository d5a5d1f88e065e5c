#include "relay/exit/dns_screen.hpp"

#include <algorithm>

#include "core/base/special_addresses.hpp"
#include "core/base/text.hpp"
#include "dns/policy.hpp"

namespace spindrift {
namespace {

// From TKEY to MAILA, with both kinds of zone transfer between.
constexpr std::uint16_t kFirstMetaType = 249;
constexpr std::uint16_t kLastMetaType = 254;
constexpr std::uint16_t kTypeSvcb = 64;
constexpr std::uint16_t kTypeHttps = 65;
constexpr std::uint16_t kIpv4Hint = 4;
constexpr std::uint16_t kIpv6Hint = 6;

void pass_name(Reader& in) {
  for (std::size_t length = in.u8(); length != 0; length = in.u8()) {
    if (length >= 0xc0) return void(in.take(1));
    in.take(length);
  }
}

void read_addresses_into(std::vector<IpAddress>& list, ByteView bytes, bool v4) {
  const std::size_t size = v4 ? 4 : 16;
  for (Reader in{bytes}; in.remaining() >= size;)
    copy_bytes(in.take(size), MutableBytes{list.emplace_back(IpAddress::v4(0)).bytes}.last(size));
}

void read_hints_into(std::vector<IpAddress>& list, ByteView record) {
  Reader in{record};
  in.take(2);
  pass_name(in);
  while (in.ok() && in.remaining() > 0) {
    const std::uint16_t key = in.u16();
    const ByteView value = in.sized(2);
    if (key == kIpv4Hint || key == kIpv6Hint) read_addresses_into(list, value, key == kIpv4Hint);
  }
}

}  // namespace

std::optional<DnsRcode> screen_exit_query(const DnsQuery& query) {
  const DnsQuestion& question = query.question;
  if (question.record_class != kDnsClassInternet ||
      (question.type >= kFirstMetaType && question.type <= kLastMetaType))
    return DnsRcode::kRefused;
  const DnsDecision decision = DnsPolicy{.through_exit = true}.decide(query);
  if (decision.action == DnsDecision::Action::kForward) return std::nullopt;
  return decision.action == DnsDecision::Action::kAnswer ? decision.rcode : DnsRcode::kNoSuchName;
}

std::optional<std::vector<std::string>> labels_of_host(std::string_view host) {
  constexpr std::size_t kLongestHostLabel = 63;
  if (host.ends_with('.')) host.remove_suffix(1);
  std::vector<std::string> labels(1);
  for (const char letter : to_lower(host)) {
    if (letter == '.') {
      labels.emplace_back();
    } else {
      labels.back() += letter;
    }
  }
  const auto is_label = [](const std::string& label) {
    return !label.empty() && label.size() <= kLongestHostLabel && label.find(':') == std::string::npos;
  };
  if (!std::ranges::all_of(labels, is_label)) return std::nullopt;
  // No top-level domain begins with a digit; the last part of 0x7f.1 or 2130706433 does.
  const char first = labels.back().front();
  return first >= '0' && first <= '9' ? std::nullopt : std::optional{labels};
}

std::optional<DnsFindings> DnsFindings::of(ByteView reply) {
  Reader in{reply};
  in.take(2);
  DnsFindings found{.rcode = static_cast<DnsRcode>(in.u16() & 0xfU)};
  in.require(in.u16() == 1);
  const std::size_t answers = in.u16();
  std::size_t records = answers + in.u16();
  records += in.u16();
  pass_name(in);
  in.take(4);
  for (std::size_t i = 0; i < records && in.ok(); ++i) {
    pass_name(in);
    const std::uint16_t type = in.u16();
    in.take(2 + 4);
    const ByteView data = in.sized(2);
    if (type == kTypeSvcb || type == kTypeHttps) read_hints_into(found.mentioned, data);
    if (type != kDnsTypeA && type != kDnsTypeAaaa) continue;
    read_addresses_into(found.mentioned, data, type == kDnsTypeA);
    if (i < answers) read_addresses_into(found.answers, data, type == kDnsTypeA);
  }
  return in.ok() ? std::optional{std::move(found)} : std::nullopt;
}

bool DnsFindings::reveals_private(const ExitPolicy& policy) const {
  return std::ranges::any_of(mentioned, [&](const IpAddress& address) {
    return (never_leaves_its_link(address) || private_range_of(address)) && !policy.allows(address);
  });
}

}  // namespace spindrift
