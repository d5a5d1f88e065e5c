#pragma once

#include "relay/store/etcd_client.hpp"

namespace spindrift::etcd {

// etcd's leases, which give entries their lives. Entries that end at about the same time share one, so that
// few writes wait for a grant.
class Leases {
 public:
  static constexpr std::size_t kMostRemembered = 256;
  using Done = std::function<void(LeaseId)>;

  explicit Leases(Client& client) : client_{client} {}

  // Finds a lease that lasts for `life` from now and a little more, or gives zero by the deadline.
  void find(Duration life, Instant deadline, Done done);
  // For when etcd no longer knows one of them.
  void forget_all() { by_end_.clear(); }

 private:
  struct Lease {
    Instant granted_by;  // The deadline of the request.
    std::vector<Done> waiting{};
    std::optional<LeaseId> id{};  // Zero after a failure.
  };

  Client& client_;
  std::multimap<Instant, std::shared_ptr<Lease>> by_end_;
};

}  // namespace spindrift::etcd
