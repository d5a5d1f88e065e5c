#include "relay/port/dpdk/report.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace spindrift::dpdk {

nlohmann::json report_of(const PolledPort& port) {
  const Device::Facts& facts = port.facts();
  nlohmann::json report{{"driver", facts.driver},
                        {"mac", fmt::format("{:02x}", fmt::join(facts.mac, ":"))},
                        {"checks_sums", facts.checks_sums},
                        {"makes_sums", facts.makes_sums},
                        {"neighbours", port.neighbours()}};
  for (const QueueCounts& counts : port.counts()) {
    report["queues"].push_back({{"received", counts.received.value()},
                                {"sent_in_place", counts.sent_in_place.value()},
                                {"sent_copied", counts.sent_copied.value()}});
  }
  for (const Drop reason : {Drop::kBadPacket, Drop::kFiltered, Drop::kSpoofed, Drop::kRateLimited,
                            Drop::kUnreachable, Drop::kCongested, Drop::kWrongSize}) {
    const auto index = static_cast<std::size_t>(reason);
    std::uint64_t total = 0;
    for (const QueueCounts& counts : port.counts()) total += counts.drops[index].value();
    report["drops"][std::string{kDropNames[index]}] = total;
  }
  return report;
}

}  // namespace spindrift::dpdk
