#pragma once

#include <string>
#include <vector>

#include "core/base/address.hpp"

namespace spindrift {

inline constexpr std::uint16_t kStandardDnsPort = 53;

struct SystemResolvers {
  std::vector<Endpoint> servers;
  std::vector<std::string> search_domains;  // In lower case, with no final dot.
  bool operator==(const SystemResolvers&) const = default;
};

}  // namespace spindrift
