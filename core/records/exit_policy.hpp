#pragma once

#include <vector>

#include "core/base/address.hpp"
#include "core/base/reader.hpp"
#include "core/base/writer.hpp"

namespace spindrift {

// What an exit carries. It stands in the exit's descriptor, so a client can refuse at once what the exit
// would.
struct ExitPolicy {
  static constexpr std::size_t kLongestName = 32;
  static constexpr std::size_t kMostPortRanges = 64;
  static constexpr std::size_t kMostRules = 24;

  struct PortRange {
    std::uint16_t first = 1;
    std::uint16_t last = 65535;
    bool operator==(const PortRange&) const = default;
  };
  struct Rule {
    IpPrefix prefix;
    bool allows = false;
    bool operator==(const Rule&) const = default;
  };

  std::string name;      // Its operator's choice, so several exits may share one.
  bool packets = false;  // Whether it takes IP packets. Every exit takes streams.
  bool ipv4 = true;
  bool ipv6 = true;
  bool tcp = true;
  bool udp = true;
  bool icmp = true;
  std::uint32_t kbit_per_second = 0;  // Zero means no cap.
  // Those allowed, for both TCP and UDP: rising, and apart.
  std::vector<PortRange> ports = all_but_mail();
  // The longest prefix decides, and a refusal wins a tie. Private ranges are refused unless a rule at least
  // as long allows them; loopback, link-local and multicast always are.
  std::vector<Rule> rules{};

  static std::vector<PortRange> all_but_mail();
  // The port does not count for ICMP.
  [[nodiscard]] bool allows(Protocol protocol, std::uint16_t port) const;
  [[nodiscard]] bool allows(const IpAddress& destination) const;

  // 1 to 32 of a-z, 0-9 and inner hyphens. Not a word of `exit set`, and not 12 hex digits like a relay id.
  static bool is_name(std::string_view text);
  void write(Writer& out) const;
  static ExitPolicy read(Reader& in);
  bool operator==(const ExitPolicy&) const = default;
};

}  // namespace spindrift
