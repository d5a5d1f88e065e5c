#include "relay/store/etcd_store.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "relay/store/limits.hpp"

namespace spindrift {
namespace {

constexpr std::string_view kFormat = "1";
// One to mark an empty cluster, and one to replace a lease that it has lost.
constexpr int kMostRestarts = 2;

bool needs_lease(const Store::Write& write) { return write.life > 0s && !write.value.empty(); }

}  // namespace

EtcdStore::EtcdStore(EventLoop& loop, const EtcdConfig& config)
    : prefix_{config.prefix},
      format_key_{to_bytes(bytes_of(prefix_ + "format"))},
      entry_prefix_{to_bytes(bytes_of(prefix_ + "entries/"))},
      client_{loop, config} {}

void EtcdStore::read(std::vector<Bytes> keys, std::function<void(Entries)> done) {
  if (keys.size() > kMostKeys) return done(std::nullopt);
  Call call;
  for (const Bytes& key : keys) call.gets.get(stored_key(key));
  call.done = [keys = std::move(keys), done = std::move(done)](Outcome outcome, Ranges ranges) {
    if (outcome != Outcome::kDone || ranges.size() != keys.size()) return done(std::nullopt);
    std::vector<Entry> entries(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!ranges[i].empty()) entries[i] = std::move(ranges[i].front());
      entries[i].key = keys[i];
    }
    done(std::move(entries));
  };
  begin(std::move(call));
}

void EtcdStore::scan(Bytes from, Bytes to, std::size_t most, std::function<void(Entries)> done) {
  // To etcd, a limit of zero is no limit.
  if (most == 0) return done(std::vector<Entry>{});
  Call call;
  call.gets.get_range(stored_key(from), stored_key(to), most);
  call.done = [this, most, done = std::move(done)](Outcome outcome, Ranges ranges) {
    if (outcome != Outcome::kDone || ranges.size() != 1 || ranges[0].size() > most) return done(std::nullopt);
    for (Entry& entry : ranges[0]) {
      if (!text_of(entry.key).starts_with(text_of(entry_prefix_))) return done(std::nullopt);
      entry.key = to_bytes(ByteView{entry.key}.subspan(entry_prefix_.size()));
    }
    done(std::move(ranges[0]));
  };
  begin(std::move(call));
}

// etcd measures lives by its own clock.
void EtcdStore::commit(WallTime /*now*/, Transaction transaction, std::function<void(Outcome)> done) {
  if (!within_limits(transaction)) return done(Outcome::kFailed);
  begin({.transaction = std::move(transaction),
         .done = [done = std::move(done)](Outcome outcome, const Ranges&) { done(outcome); }});
}

void EtcdStore::begin(Call call) {
  for (const Write& write : call.transaction.writes) call.bytes += write.key.size() + write.value.size();
  if (calls_ >= kMostCalls || waiting_bytes_ + call.bytes > kMostWaitingBytes) {
    log_(
        "too many requests are waiting for etcd, so some are refused; check its health and its disks' speed");
    return call.done(Outcome::kFailed, {});
  }
  ++calls_;
  waiting_bytes_ += call.bytes;
  call.deadline = monotonic_now() + kLongestCall;
  find_leases(std::make_shared<Call>(std::move(call)));
}

void EtcdStore::find_leases(const CallPtr& call) {
  const auto lacking = std::ranges::find_if(call->transaction.writes, [&](const Write& write) {
    return needs_lease(write) && !call->leases.contains(write.life);
  });
  if (lacking == call->transaction.writes.end()) return send(call);
  leases_.find(lacking->life, call->deadline, [this, call, life = lacking->life](etcd::LeaseId lease) {
    if (lease == 0) return finish(call, Outcome::kFailed);
    call->leases[life] = lease;
    find_leases(call);
  });
}

void EtcdStore::send(const CallPtr& call) {
  etcd::Txn txn = call->gets;
  txn.require_value(format_key_, bytes_of(kFormat));
  // This also keeps a transaction of bare conditions from being judged by one member's stale copy.
  txn.otherwise_get(format_key_);
  for (const Condition& condition : call->transaction.conditions)
    txn.require_revision(stored_key(condition.key), condition.revision);
  for (const Write& write : call->transaction.writes) {
    if (write.value.empty()) {
      txn.remove(stored_key(write.key));
    } else {
      txn.put(stored_key(write.key), write.value, needs_lease(write) ? call->leases.at(write.life) : 0);
    }
  }
  client_.call(txn.request(), call->deadline,
               [this, call](std::optional<etcd::Reply> reply) { on_reply(call, std::move(reply)); });
}

void EtcdStore::on_reply(const CallPtr& call, std::optional<etcd::Reply> reply) {
  if (reply && reply->code == etcd::kNotFound) {
    leases_.forget_all();
    call->leases.clear();
    return restart(call);
  }
  if (!reply || reply->code != etcd::kOk) return finish(call, Outcome::kFailed);
  if (reply->succeeded) return finish(call, Outcome::kDone, std::move(reply->ranges));
  if (reply->ranges.size() != 1) return finish(call, Outcome::kFailed);
  if (reply->ranges[0].empty()) return mark_format(call);
  if (text_of(reply->ranges[0][0].value) == kFormat) return finish(call, Outcome::kConflict);
  log_(fmt::format(
      "what etcd holds under {} is not in format {}; upgrade Spindrift, or choose another `prefix`", prefix_,
      kFormat));
  finish(call, Outcome::kFailed);
}

void EtcdStore::mark_format(const CallPtr& call) {
  etcd::Txn txn;
  txn.require_revision(format_key_, 0);
  txn.put(format_key_, bytes_of(kFormat), 0);
  client_.call(txn.request(), call->deadline, [this, call](const auto&) { restart(call); });
}

void EtcdStore::restart(const CallPtr& call) {
  if (call->restarts++ == kMostRestarts) return finish(call, Outcome::kFailed);
  find_leases(call);
}

void EtcdStore::finish(const CallPtr& call, Outcome outcome, Ranges ranges) {
  --calls_;
  waiting_bytes_ -= call->bytes;
  call->done(outcome, std::move(ranges));
}

Bytes EtcdStore::stored_key(ByteView key) const {
  Bytes stored = entry_prefix_;
  append(stored, key);
  return stored;
}

}  // namespace spindrift
