#pragma once

#include <map>
#include <mutex>

#include "core/base/token_bucket.hpp"
#include "relay/port/ether/site.hpp"

namespace spindrift::ether {

// The Ethernet addresses of the machines on the link that the port sends to. Any thread may use it.
class Neighbours {
 public:
  static constexpr std::size_t kMostEntries = 4096;  // Gateways come on top.
  static constexpr double kNewPerSecond = 100;
  static constexpr double kNewAtOnce = 256;
  static constexpr Duration kAskInterval = 1s;
  static constexpr int kMostAsks = 3;
  static constexpr Duration kTrustedFor = 30s;
  static constexpr Duration kKeptUnusedFor = 120s;

  struct Finding {
    std::optional<Mac> mac{};
    bool ask = false;      // The caller should send a question.
    bool refused = false;  // There was no room to look for it.
  };

  // An old answer is used while it is asked for again, until `kMostAsks` have gone unanswered.
  Finding find(Instant now, const IpAddress& address, bool is_gateway);
  // Only for an address that find() has been asked for, so that nobody can fill the table by talking.
  void learn(Instant now, const IpAddress& address, const Mac& mac, bool overrides);
  [[nodiscard]] std::size_t size() const;

 private:
  struct Entry {
    std::optional<Mac> mac{};
    Instant used{};
    Instant next_ask = kLongAgo;
    int asks = 0;
  };

  void sweep(Instant now);

  mutable std::mutex mutex_;
  std::map<IpAddress, Entry> entries_;
  TokenBucket newcomers_{kNewPerSecond, kNewAtOnce};
  Instant next_sweep_ = kLongAgo;
};

}  // namespace spindrift::ether
