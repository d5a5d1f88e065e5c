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
  // Each authority is read on its own, so that one which never comes to an end holds up no other.
  struct Reading {
    Duration gap;  // Before the next pass.
    Bytes from{};
    std::optional<Bytes> next{};  // Once a page has come: where to go on from, or empty at the end.
    std::size_t storing = 0;
    bool failed = false;
    bool complete = false;
    std::uint64_t question = 0;
    Instant due = kLongAgo;
  };
  using ReadingPtr = std::shared_ptr<Reading>;

  void turn_page(Reading& reading) const;
  void ask(const VerifyKey& authority, const ReadingPtr& reading);
  void store(const ReadingPtr& reading, const Reply& page);

  Office& office_;
  Leases& leases_;
  std::optional<std::uint32_t> serial_;
  std::map<VerifyKey, ReadingPtr> readings_;
};

}  // namespace spindrift
