#pragma once

#include "core/records/exit_policy.hpp"
#include "dns/message.hpp"

// What strangers may learn through an exit's resolver: the public DNS, and nothing of the exit's own network.
namespace spindrift {

// The rcode for a query that must not go upstream.
std::optional<DnsRcode> screen_exit_query(const DnsQuery& query);

// Empty if the text can name no host, as when some resolver would take it for a number.
std::optional<std::vector<std::string>> labels_of_host(std::string_view host);

struct DnsFindings {
  DnsRcode rcode = DnsRcode::kNoError;
  std::vector<IpAddress> answers{};    // The A and AAAA records of the answer section.
  std::vector<IpAddress> mentioned{};  // Those, the other sections', and the hints of SVCB and HTTPS records.

  // Empty if the reply is malformed.
  static std::optional<DnsFindings> of(ByteView reply);
  // Whether it shows an address that the policy refuses as private or local.
  [[nodiscard]] bool reveals_private(const ExitPolicy& policy) const;
};

}  // namespace spindrift
