#include "relay/directory/registrar.hpp"

#include <algorithm>

#include "relay/directory/keys.hpp"

namespace spindrift {
namespace {

constexpr Duration kTestTimeout = 4s;
constexpr Duration kRegistryReviewInterval = 5s;
constexpr Duration kMeasurementGap = 1s;
constexpr Duration kMeasureEvery = 24h;
// A first result may be a bad moment's, and a silence may be our own.
constexpr Duration kMeasureAgainSoon = 30min;
constexpr Duration kStoreRetry = 2s;
constexpr std::size_t kRecordsPerScan = 1000;

}  // namespace

void Registrar::admit(const RelayRegistry::Record& declared, std::function<void(Status)> done) {
  const Descriptor& descriptor = *declared.descriptor;
  const VerifyKey& identity = descriptor.identity.signing;
  if (const Status status = registry_.check(office_.wall(), descriptor); status != Status::kOk)
    return done(status);
  if (!registry_.needs_test(office_.wall(), descriptor)) {
    add(declared, false);
    return done(Status::kOk);
  }
  // Anyone can keep the places for newcomers full, and that must not cost a listed relay its retest.
  const RelayRegistry::Record* known = registry_.find(identity);
  const bool retest = known != nullptr && known->present &&
                      known->descriptor->addresses.front() == descriptor.addresses.front();
  // One attachment at a time to a key, so that an answer can only vouch for the address that was asked about.
  if ((!retest && tests_.size() >= kMostTests) || is_testing(identity) ||
      (meter_ && meter_->relay() == identity))
    return done(Status::kBusy);
  uplink_.poll(office_.now);  // Lets go of any that is left from an earlier test.
  tests_.push_back({declared, std::move(done), office_.now + kTestTimeout,
                    uplink_.attach(office_.now, descriptor.identity, {descriptor.addresses.front()})});
}

void Registrar::add(const RelayRegistry::Record& declared, bool tested) {
  registry_.add(office_.wall(), declared, tested);
  office_.view.catalogue().take(declared.descriptor);
}

bool Registrar::is_testing(const VerifyKey& identity) const {
  return std::ranges::any_of(
      tests_, [&](const Test& test) { return test.declared.descriptor->identity.signing == identity; });
}

Instant Registrar::poll(bool in_chair) {
  const Instant now = office_.now;
  // Whoever had the chair before has measured and saved meanwhile.
  if (!std::exchange(in_chair_, in_chair) && in_chair && ready_) next_load_ = now;
  if (now >= next_load_) load(key_in(Table::kRelays));
  if (now >= next_sweep_) {
    registry_.sweep(office_.wall());
    next_sweep_ = now + kRegistryReviewInterval;
  }
  Instant next = std::min({next_load_, next_sweep_, poll_tests()});
  if (!in_chair) {
    registry_.unsaved().clear();
    meter_.reset();
  } else if (ready_) {
    next = std::min(next, poll_meter());
    if (!registry_.unsaved().empty() && now >= next_save_) save();
    if (!registry_.unsaved().empty()) next = std::min(next, next_save_);
  }
  return next;
}

Instant Registrar::poll_tests() {
  std::erase_if(tests_, [&](const Test& test) {
    if (!test.link->up() && office_.now < test.until) return false;
    const Status status =
        test.link->up() ? registry_.check(office_.wall(), *test.declared.descriptor) : Status::kUnreachable;
    if (status == Status::kOk) add(test.declared, true);
    test.done(status);
    return true;
  });
  return tests_.empty() ? kNever : tests_.front().until;
}

Instant Registrar::poll_meter() {
  const Instant now = office_.now;
  if (!meter_) {
    if (now < next_measurement_) return next_measurement_;
    const RelayRegistry::Record* due = registry_.next_to_measure(office_.wall());
    next_measurement_ = now + kRegistryReviewInterval;
    if (due == nullptr || is_testing(due->descriptor->identity.signing)) return next_measurement_;
    const std::uint32_t cap = office_.network().weight_cap_kbit;
    meter_ = std::make_unique<Meter>(now, uplink_, *due->descriptor,
                                     due->capacity_kbit > 0 ? std::min(cap, due->capacity_kbit) : cap);
  }
  const Instant next = meter_->poll(now);
  if (!meter_->result()) return next;
  const RelayRegistry::Record* record = registry_.find(meter_->relay());
  const bool sure = *meter_->result() > 0 && record != nullptr && record->measured_kbit;
  const Duration gap = sure ? kMeasureEvery : kMeasureAgainSoon;
  // At a time that the relay cannot foresee.
  registry_.on_measured(meter_->relay(), *meter_->result(),
                        office_.wall() + office_.context.random.between(gap / 2, gap));
  meter_.reset();
  next_measurement_ = now + kMeasurementGap;
  return next_measurement_;
}

void Registrar::load(Bytes from) {
  next_load_ = kNever;
  office_.store.scan(std::move(from), end_of(Table::kRelays), kRecordsPerScan,
                     [this](Store::Entries entries) {
                       if (!entries) {
                         next_load_ = office_.now + kStoreRetry;
                         return;
                       }
                       for (const Store::Entry& entry : *entries) {
                         if (auto record = RelayRegistry::Record::parse(entry.value))
                           registry_.restore(office_.wall(), std::move(*record));
                       }
                       if (entries->size() == kRecordsPerScan) return load(key_after(entries->back().key));
                       ready_ = true;
                     });
}

void Registrar::save() {
  Store::Transaction transaction;
  std::vector<VerifyKey> saved;
  for (std::set<VerifyKey>& unsaved = registry_.unsaved();
       !unsaved.empty() && saved.size() < Store::kMostKeys;) {
    const VerifyKey& identity = saved.emplace_back(unsaved.extract(unsaved.begin()).value());
    const RelayRegistry::Record* record = registry_.find(identity);
    transaction.writes.push_back({key_in(Table::kRelays, identity),
                                  record != nullptr ? record->encode() : Bytes{},
                                  RelayRegistry::kRememberFor});
  }
  next_save_ = kNever;
  office_.store.commit(office_.wall(), std::move(transaction), [this, saved](Store::Outcome outcome) {
    const bool done = outcome == Store::Outcome::kDone;
    next_save_ = office_.now + (done ? 0s : kStoreRetry);
    // A record that was forgotten meanwhile expires by itself, so this set stays bounded.
    for (const VerifyKey& identity : saved) {
      if (!done && registry_.find(identity) != nullptr) registry_.unsaved().insert(identity);
    }
  });
}

}  // namespace spindrift
