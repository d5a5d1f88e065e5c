#pragma once

#include "relay/directory/leases.hpp"

namespace spindrift {

// Reads through the other authorities' leases, for those that were granted while this one was away or before
// it was added, and for the signatures that keep a lease in force when authorities change. A service that is
// online sees to its own lease; this is for the rest.
class CatchUp {
 public:
  CatchUp(Office& office, Leases& leases) : office_{office}, leases_{leases} {}

  Instant poll();
  // Whether it has read all the others' leases since it started, and since the last update.
  [[nodiscard]] bool complete() const;

 private:
  void begin_pass();
  void ask(Contact& peer);
  void on_leases(const Reply& reply);
  void next_peer();

  Office& office_;
  Leases& leases_;
  std::optional<std::uint32_t> serial_;
  Instant next_pass_ = kLongAgo;
  Duration pass_gap_{};

  std::vector<VerifyKey> peers_;  // The authorities that this pass has yet to read.
  std::set<VerifyKey> read_;
  Bytes from_;
  unsigned tries_ = 0;
  std::size_t batches_ = 0;
  std::size_t storing_ = 0;
  std::uint64_t question_ = 0;
  Instant next_question_ = kLongAgo;
};

}  // namespace spindrift
