#include "relay/exit/exit_meter.hpp"

namespace spindrift {
namespace {

constexpr double kUncappedRate = 1e12;

double burst_at(double rate) { return std::max<double>(Splice::kLeastBurst, rate * 0.02); }

}  // namespace

double ExitMeter::rate() const { return shares_ ? shares_->rate() : kUncappedRate; }

void ExitMeter::set_cap(Instant now, std::uint32_t kbit_per_second) {
  const double cap = kbit_per_second * 125.0;
  if (cap == (shares_ ? shares_->cap() : 0)) return;
  shares_ = cap > 0 ? std::optional{FairRate{cap}} : std::nullopt;
  apply_rate(now);
}

ExitMeter::Account& ExitMeter::account_of(SessionId client) {
  return accounts_.try_emplace(client, Account{{rate(), burst_at(rate())}}).first->second;
}

Splice::Options ExitMeter::options_for(SessionId client) {
  Account& account = account_of(client);
  return {.bandwidth = &account.bandwidth, .counts = &account.counts};
}

void ExitMeter::forget(SessionId client) {
  if (auto node = accounts_.extract(client)) used_by_departed_ += settle(node.mapped());
}

Instant ExitMeter::spend_on_packets(Instant now, std::size_t bytes) {
  const double pooled = rate() * static_cast<double>(packet_clients_);
  const double earned = pooled * seconds_of(now - std::exchange(packets_paid_, now));
  packet_balance_ = std::min(burst_at(pooled), packet_balance_ + earned);
  // The rate may rise at the next tally.
  if (packet_balance_ < 0)
    return now + std::min(FairRate::kPeriod, scaled(1s, -packet_balance_ / pooled) + 1us);
  packet_balance_ -= static_cast<double>(bytes);
  spent_on_packets_ += static_cast<double>(bytes);
  return now;
}

double ExitMeter::settle(Account& account) {
  const SpliceCounts counts = std::exchange(account.counts, {});
  streams_.sent += counts.to_socket;
  streams_.received += counts.from_socket;
  return static_cast<double>(counts.to_socket + counts.from_socket);
}

void ExitMeter::tally(Instant now, const Totals& packets) {
  packets_ = packets;
  std::vector<double> used{std::exchange(used_by_departed_, 0)};
  std::size_t senders = 0;
  for (auto& [client, account] : accounts_) {
    if (const double bytes = settle(account); bytes > 0) used.push_back(bytes);
    if (std::exchange(account.sent_packets, false)) ++senders;
  }
  packet_clients_ = std::max<std::size_t>(1, senders);
  used.insert(used.end(), packet_clients_,
              std::exchange(spent_on_packets_, 0) / static_cast<double>(packet_clients_));
  const Duration elapsed = now - std::exchange(tallied_, now);
  if (!shares_ || elapsed <= Duration{}) return;
  shares_->review(elapsed, std::move(used));
  apply_rate(now);
}

void ExitMeter::apply_rate(Instant now) {
  for (auto& [client, account] : accounts_) account.bandwidth.set_rate(now, rate(), burst_at(rate()));
}

}  // namespace spindrift
