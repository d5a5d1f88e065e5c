#pragma once

#include <optional>
#include <string>

#include "core/base/address.hpp"

// DNS messages (RFC 1035, RFC 6891), as far as a forwarder needs them.
namespace spindrift {

inline constexpr std::uint16_t kDnsTypeA = 1;
inline constexpr std::uint16_t kDnsTypeAaaa = 28;
inline constexpr std::uint16_t kDnsClassInternet = 1;
inline constexpr std::uint32_t kAnonTtlSeconds = 60;
// The largest UDP message that we send or ask for: no path fragments it.
inline constexpr std::uint16_t kDnsUdpSize = 1232;

enum class DnsRcode : std::uint8_t {
  kNoError = 0,
  kFormatError = 1,
  kServerFailure = 2,
  kNoSuchName = 3,
  kNotImplemented = 4,
  kRefused = 5,
  kBadVersion = 16,
};

struct DnsQuestion {
  std::vector<std::string> labels;  // Any bytes, in the asker's case.
  std::uint16_t type = 0;
  std::uint16_t record_class = kDnsClassInternet;
  bool operator==(const DnsQuestion&) const = default;
};

struct Edns {
  std::uint16_t udp_size = kDnsUdpSize;
  std::uint8_t version = 0;
  bool dnssec_ok = false;
  bool operator==(const Edns&) const = default;
};

// All that is kept of a query, and so all that can be forwarded.
struct DnsQuery {
  std::uint16_t id = 0;
  std::uint16_t flags = 0;  // Only RD, AD and CD.
  DnsQuestion question;
  std::optional<Edns> edns;
  bool operator==(const DnsQuery&) const = default;
};

DnsQuestion in_lower_case(DnsQuestion question);

// A standard query with exactly one question, whose name is not compressed. Other records, EDNS options and
// trailing bytes are dropped.
std::optional<DnsQuery> parse_dns_query(ByteView message);
Bytes build_dns_query(const DnsQuery& query);

// FORMERR or NOTIMP for what parse_dns_query() refused. Empty for a reply or a scrap, which get no answer.
Bytes build_dns_rejection(ByteView message);

// A reply of our own, with at most one record.
Bytes build_dns_reply(const DnsQuery& query, DnsRcode rcode, const std::optional<IpAddress>& address = {});

// An upstream reply with the query's id and case restored, unless it answers something else.
std::optional<Bytes> relay_dns_reply(const DnsQuery& query, ByteView reply);

// The reply, or an empty one marked as truncated if it is longer than the asker takes over UDP.
Bytes fit_dns_datagram(const DnsQuery& query, Bytes reply);

}  // namespace spindrift
