#include "relay/directory/relay_registry.hpp"

#include <algorithm>
#include <bit>

#include "core/records/fields.hpp"
#include "relay/directory/keys.hpp"

namespace spindrift {
namespace {

constexpr Duration kClockTolerance = 1min;
constexpr Duration kLeastKeyLife = 45min;
constexpr Duration kFirstMeasurementAfter = 2min;
constexpr Duration kUptimeWorthKeeping = 1h;
// Relays that started within this time of the oldest are as stable as any.
constexpr Duration kFoundingTime = 10min;
// Enough guards for several clients' samples to differ.
constexpr std::size_t kLeastGuards = 8;
constexpr std::uint32_t kMostTimesMedian = 4;
constexpr std::size_t kEnoughRates = 8;

bool is_named_at(const Network& network, const VerifyKey& machine, const Endpoint& address) {
  const Authority* named = network.find(machine);
  return named != nullptr && std::ranges::count(named->addresses, address) > 0;
}

// Down to two leading bits, so that noise in a measurement seldom changes the list.
std::uint32_t coarse(std::uint32_t weight) {
  const std::uint32_t step = std::max(1U, std::bit_floor(weight) / 2);
  return std::max(1U, weight / step * step);
}

}  // namespace

Bytes RelayRegistry::Record::encode() const {
  Writer out;
  out.u8(kStoredVersion).sized(2, descriptor->encoded).u32(capacity_kbit).u32(family).u8(leaving ? 1 : 0);
  out.u8(present ? 1 : 0).u48(uptime / 1s).u48(millis_of(last_seen)).u48(millis_of(measure_at));
  return out.u8(measured_kbit ? 1 : 0).u32(measured_kbit.value_or(0)).finish();
}

std::optional<RelayRegistry::Record> RelayRegistry::Record::parse(ByteView bytes) {
  Reader in{bytes};
  in.require(in.u8() == kStoredVersion);
  Record record{Descriptor::parse(in.sized(2)), in.u32(), in.u32(), in.u8() != 0};
  record.present = in.u8() != 0;
  record.uptime = std::chrono::seconds{std::min<std::uint64_t>(in.u48(), 0xffff'ffff)};
  record.last_seen = read_time(in);
  record.measure_at = read_time(in);
  const bool measured = in.u8() != 0;
  if (const std::uint32_t kbit = in.u32(); measured) record.measured_kbit = kbit;
  if (!in.ok() || !record.descriptor) return std::nullopt;
  return record;
}

const RelayRegistry::Record* RelayRegistry::find(const VerifyKey& identity) const {
  const auto found = records_.find(identity);
  return found == records_.end() ? nullptr : &found->second;
}

bool RelayRegistry::is_authority(const Record& record) const {
  return network_.find(record.descriptor->identity.signing) != nullptr;
}

Status RelayRegistry::check(WallTime now, const Descriptor& descriptor) const {
  const VerifyKey& identity = descriptor.identity.signing;
  if (descriptor.published > now + kClockTolerance || descriptor.onion.ends_at() < now + kLeastKeyLife)
    return Status::kStale;
  const Record* known = find(identity);
  if (known != nullptr && known->descriptor->encoded != descriptor.encoded &&
      known->descriptor->published >= descriptor.published) {
    return Status::kStale;
  }
  if (const auto holder = by_id_.find(descriptor.id); holder != by_id_.end() && holder->second != identity)
    return Status::kTaken;
  const Endpoint& own = descriptor.addresses.front();
  const auto holder = by_address_.find(own);
  // An authority is not tested, so its own word must not displace anyone.
  if (network_.find(identity) != nullptr) {
    const bool vacant = holder == by_address_.end() || holder->second == identity;
    return vacant || is_named_at(network_, identity, own) ? Status::kOk : Status::kCrowdedAddress;
  }
  if (!by_id_.contains(descriptor.id) && by_id_.size() >= kMostRelays - kMostAuthorities)
    return Status::kFull;
  const std::size_t replaced = known != nullptr && known->present ? known->descriptor->encoded.size() : 0;
  const std::size_t size = descriptor.encoded.size();
  if (size > replaced && bytes_ - replaced + size > most_bytes_) return Status::kFull;

  if (holder != by_address_.end())
    return is_named_at(network_, holder->second, own) ? Status::kCrowdedAddress : Status::kOk;
  const auto neighbours =
      std::count_if(by_address_.lower_bound({own.address, 0}), by_address_.upper_bound({own.address, 0xffff}),
                    [&](const auto& entry) { return entry.second != identity; });
  return neighbours < network_.relays_per_address ? Status::kOk : Status::kCrowdedAddress;
}

bool RelayRegistry::needs_test(WallTime now, const Descriptor& descriptor) const {
  if (network_.find(descriptor.identity.signing) != nullptr) return false;
  const Record* known = find(descriptor.identity.signing);
  return known == nullptr || !known->present || now - known->tested > kRetestAfter ||
         known->descriptor->addresses.front() != descriptor.addresses.front();
}

void RelayRegistry::add(WallTime now, const Record& declared, bool tested) {
  const Descriptor& descriptor = *declared.descriptor;
  const VerifyKey& identity = descriptor.identity.signing;
  const auto holder = by_address_.find(descriptor.addresses.front());
  if (holder != by_address_.end() && holder->second != identity) set_absent(records_.at(holder->second));

  Record& record = records_[identity];
  const bool same = record.present && record.descriptor->encoded == descriptor.encoded &&
                    std::tie(record.capacity_kbit, record.family, record.leaving) ==
                        std::tie(declared.capacity_kbit, declared.family, declared.leaving);
  if (!same) unsaved_.insert(identity);
  if (record.present) {
    record.uptime += std::clamp<Duration>(now - record.last_seen, 0s, kUnlistAfter);
    by_address_.erase(record.descriptor->addresses.front());
    bytes_ -= record.descriptor->encoded.size();
    // What was measured under another cap says little.
    if (declared.capacity_kbit / 2 > record.capacity_kbit ||
        (declared.capacity_kbit == 0 && record.capacity_kbit != 0))
      record.measure_at = std::min(record.measure_at, now + kRetestAfter);
  } else {
    record.measure_at = std::max(record.measure_at, now + kFirstMeasurementAfter);
  }
  record.descriptor = declared.descriptor;
  bytes_ += descriptor.encoded.size();
  record.capacity_kbit = declared.capacity_kbit;
  record.family = declared.family;
  record.leaving = declared.leaving;
  record.present = true;
  record.last_seen = now;
  if (tested) record.tested = now;
  by_id_[descriptor.id] = identity;
  by_address_[descriptor.addresses.front()] = identity;
}

void RelayRegistry::restore(WallTime now, Record stored) {
  const VerifyKey identity = stored.descriptor->identity.signing;
  if (now - stored.last_seen > kRememberFor) return;
  const bool known = records_.contains(identity);
  if (!known && records_.size() >= 2 * kMostRelays) return;
  // It gets a fresh chance to register, since it could not while we were away.
  const bool returns =
      !known && stored.present && !by_address_.contains(stored.descriptor->addresses.front()) &&
      !by_id_.contains(stored.descriptor->id) && by_id_.size() < kMostRelays &&
      bytes_ + stored.descriptor->encoded.size() <= most_bytes_ && now < stored.descriptor->onion.ends_at();
  stored.present = false;
  Record& record = records_.try_emplace(identity, stored).first->second;
  record.uptime = std::max(record.uptime, stored.uptime);
  if (stored.measure_at > record.measure_at) {
    record.measured_kbit = stored.measured_kbit;
    record.measure_at = stored.measure_at;
  }
  if (!returns) return;
  add(now, stored, true);
  unsaved_.erase(identity);
}

void RelayRegistry::set_absent(Record& record) {
  by_id_.erase(record.descriptor->id);
  by_address_.erase(record.descriptor->addresses.front());
  bytes_ -= record.descriptor->encoded.size();
  record.present = false;
  record.uptime /= 2;
  unsaved_.insert(record.descriptor->identity.signing);
}

void RelayRegistry::sweep(WallTime now) {
  for (auto at = records_.begin(); at != records_.end();) {
    Record& record = at->second;
    if (record.present && now - record.last_seen > kUnlistAfter) set_absent(record);
    const bool forgotten =
        !record.present && (record.uptime < kUptimeWorthKeeping || now - record.last_seen > kRememberFor ||
                            records_.size() - by_id_.size() > kMostRelays);
    if (forgotten) unsaved_.insert(at->first);
    at = forgotten ? records_.erase(at) : std::next(at);
  }
}

const RelayRegistry::Record* RelayRegistry::next_to_measure(WallTime now) const {
  const Record* first = nullptr;
  for (const auto& [identity, record] : records_) {
    if (!record.present || record.leaving || record.measure_at > now || is_authority(record)) continue;
    if (first == nullptr || record.measure_at < first->measure_at) first = &record;
  }
  return first;
}

void RelayRegistry::on_measured(const VerifyKey& identity, std::uint32_t kbit, WallTime again_at) {
  const auto found = records_.find(identity);
  if (found == records_.end()) return;
  Record& record = found->second;
  // One bad moment, perhaps our own, costs at most half.
  record.measured_kbit = std::max(kbit, record.measured_kbit.value_or(0) / 2);
  record.measure_at = again_at;
  unsaved_.insert(identity);
}

// Measured against the oldest relays and not the median, which a flood of new ones would pull down.
Duration RelayRegistry::guard_uptime() const {
  std::vector<Duration> uptimes;
  for (const auto& [identity, record] : records_) {
    if (record.present && !is_authority(record)) uptimes.push_back(record.uptime);
  }
  if (uptimes.empty()) return {};
  const auto last = uptimes.begin() + static_cast<std::ptrdiff_t>(std::min(kLeastGuards, uptimes.size())) - 1;
  std::ranges::nth_element(uptimes, last, std::greater{});
  return std::min(kGuardUptime, *last / 2 - kFoundingTime);
}

std::vector<ListedRelay> RelayRegistry::vote() const {
  std::vector<std::uint32_t> rates;
  for (const auto& [identity, record] : records_) {
    if (record.present && record.measured_kbit) rates.push_back(*record.measured_kbit);
  }
  std::ranges::sort(rates);
  // A few say too little about the rest. But a flood of new relays must not make the measured ones too few.
  const bool known = rates.size() >= kEnoughRates || 2 * rates.size() > by_id_.size();
  const std::uint32_t cap = network_.weight_cap_kbit;
  const std::uint32_t most = known ? std::min(cap, kMostTimesMedian * rates[rates.size() / 2]) : cap;
  const std::uint32_t unmeasured = known ? rates[rates.size() / 4] : cap;
  const Duration stable = guard_uptime();

  std::vector<ListedRelay> relays;
  for (const auto& [identity, record] : records_) {
    if (!record.present) continue;
    ListedRelay& relay = relays.emplace_back(
        ListedRelay{.identity = identity, .address = record.descriptor->addresses.front()});
    // An authority is listed so that it can be reached, with no weight so that no path is drawn through it.
    if (is_authority(record)) continue;
    relay.weight = coarse(std::min({record.measured_kbit.value_or(unmeasured), most,
                                    record.capacity_kbit > 0 ? record.capacity_kbit : cap}));
    relay.family = record.family;
    if (record.uptime >= stable) relay.flags |= ListedRelay::kGuard;
    if (record.leaving) relay.flags |= ListedRelay::kLeaving;
    if (record.measured_kbit) relay.flags |= ListedRelay::kMeasured;
  }
  return relays;
}

}  // namespace spindrift
