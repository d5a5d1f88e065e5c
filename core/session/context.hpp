#pragma once

#include "core/base/budget.hpp"
#include "core/base/drops.hpp"
#include "core/base/network_clock.hpp"
#include "core/base/random.hpp"

namespace spindrift {

struct TransportCounts {
  std::uint64_t packets_sent = 0;
  std::uint64_t packets_lost = 0;
  std::uint64_t needless_resends = 0;  // Given up for lost, and then acknowledged.
};

// Bytes of programs' own data: no headers, resends, probes or upkeep.
struct PayloadCounts {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

// What all the sessions of one node share.
struct Context {
  Random& random;
  NetworkClock clock{};
  DropCounts drops{};
  TransportCounts counts{};
  Budget memory{std::size_t{256} << 20U};
  PayloadCounts payload{};
};

}  // namespace spindrift
