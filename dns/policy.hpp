#pragma once

#include "dns/message.hpp"

namespace spindrift {

struct DnsDecision {
  enum class Action : std::uint8_t { kAnswer, kResolveAnon, kForward };
  Action action = Action::kAnswer;
  DnsRcode rcode = DnsRcode::kNoError;  // For kAnswer.
  std::string name;                     // For kResolveAnon: in lower case, with no final dot.
};

// Which queries may leave the machine. Whatever their case, type and class, these never do:
//
// - Names under `anon`.
// - Names with an `anon` label that is neither first nor last, such as shop.anon.lan: a stub resolver makes
//   them by adding a search domain to a name that failed. They get NXDOMAIN. The exception is a name whose
//   `anon` is followed only by a public top-level domain (com, net, org, edu, gov, info, or two letters) that
//   is not a search domain. So anon.example.com and www.anon.com resolve, and www.anon.example.com does not.
// - Reverse look-ups within the private ranges (NXDOMAIN).
// - Names with a dot or a control character inside a label, which could hide any of those (REFUSED).
// - use-application-dns.net, whose NXDOMAIN tells Firefox not to turn on DNS over HTTPS.
//
// With `through_exit`, names that can only be the LAN's get NXDOMAIN too, as they would tell the exit whose
// they are: single labels, those under a search domain or a domain for private use, and reverse look-ups of
// private and link-local addresses.
struct DnsPolicy {
  std::vector<IpPrefix> private_ranges;
  std::vector<std::string> search_domains;  // In lower case, with no final dot.
  bool through_exit = false;

  [[nodiscard]] DnsDecision decide(const DnsQuery& query) const;
};

}  // namespace spindrift
