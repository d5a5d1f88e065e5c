#pragma once

#include <map>

#include "core/runtime/daemon/splice.hpp"
#include "relay/exit/fair_rate.hpp"

namespace spindrift {

// Counts what an exit's clients move, as streams and as packets, and holds both to one cap.
class ExitMeter {
 public:
  struct Totals {
    std::uint64_t sent = 0;  // To the internet.
    std::uint64_t received = 0;
  };

  // Zero means no cap.
  void set_cap(Instant now, std::uint32_t kbit_per_second);
  // They are good until forget().
  Splice::Options options_for(SessionId client);
  void on_packet_from(SessionId client) { account_of(client).sent_packets = true; }
  void forget(SessionId client);
  // As Shaper::Spend. The packets of all clients draw on one account, which has a share for each.
  Instant spend_on_packets(Instant now, std::size_t bytes);

  [[nodiscard]] Instant next_tally() const { return tallied_ + FairRate::kPeriod; }
  // `packets` is a running total.
  void tally(Instant now, const Totals& packets);
  // As of the last tally.
  [[nodiscard]] Totals totals() const {
    return {streams_.sent + packets_.sent, streams_.received + packets_.received};
  }

 private:
  struct Account {
    Bandwidth bandwidth;
    SpliceCounts counts{};
    bool sent_packets = false;
  };

  Account& account_of(SessionId client);
  // Moves its counts to the totals, and returns their sum.
  double settle(Account& account);
  void apply_rate(Instant now);
  [[nodiscard]] double rate() const;

  std::optional<FairRate> shares_;
  std::map<SessionId, Account> accounts_;
  Totals streams_;
  Totals packets_;
  double used_by_departed_ = 0;
  Instant tallied_ = kLongAgo;
  std::size_t packet_clients_ = 1;
  double packet_balance_ = 0;
  double spent_on_packets_ = 0;
  Instant packets_paid_ = kLongAgo;
};

}  // namespace spindrift
