#pragma once

#include "relay/store/etcd_leases.hpp"

namespace spindrift {

// A store in an etcd cluster, which several front ends share. Every call is one linearizable transaction,
// which also checks the format of what is stored. It must not be destroyed from inside a `done`.
class EtcdStore final : public Store {
 public:
  static constexpr Duration kLongestCall = 8s;
  // Beyond these, a call fails at once.
  static constexpr std::size_t kMostCalls = 4096;
  static constexpr std::size_t kMostWaitingBytes = std::size_t{64} << 20U;

  // Throws UserError for a fault of the config's. The cluster need not be up yet.
  EtcdStore(EventLoop& loop, const EtcdConfig& config);

  void read(std::vector<Bytes> keys, std::function<void(Entries)> done) override;
  void scan(Bytes from, Bytes to, std::size_t most, std::function<void(Entries)> done) override;
  void commit(WallTime now, Transaction transaction, std::function<void(Outcome)> done) override;

 private:
  using Ranges = std::vector<std::vector<Entry>>;
  struct Call {
    Transaction transaction{};
    etcd::Txn gets{};
    std::function<void(Outcome, Ranges)> done;
    Instant deadline{};
    std::size_t bytes = 0;
    std::map<Duration, etcd::LeaseId> leases{};  // By life.
    int restarts = 0;
  };
  using CallPtr = std::shared_ptr<Call>;

  void begin(Call call);
  void find_leases(const CallPtr& call);
  void send(const CallPtr& call);
  void on_reply(const CallPtr& call, std::optional<etcd::Reply> reply);
  void mark_format(const CallPtr& call);
  void restart(const CallPtr& call);
  void finish(const CallPtr& call, Outcome outcome, Ranges ranges = {});
  [[nodiscard]] Bytes stored_key(ByteView key) const;

  std::string prefix_;
  Bytes format_key_;
  Bytes entry_prefix_;
  std::size_t calls_ = 0;
  std::size_t waiting_bytes_ = 0;
  ProblemLog log_;
  etcd::Client client_;
  etcd::Leases leases_{client_};
};

}  // namespace spindrift
