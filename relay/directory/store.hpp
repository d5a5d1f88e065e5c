#pragma once

#include <functional>
#include <optional>

#include "core/base/bytes.hpp"
#include "core/base/time.hpp"

namespace spindrift {

// An authority's durable records, which its front ends may share: an ordered map with transactions.
//
// Every call ends in exactly one call of its `done`, on the caller's thread, at once or later, unless the
// store is destroyed first.
class Store {
 public:
  static constexpr std::size_t kMostKeys = 100;  // In one read, or in one transaction's conditions or writes.
  static constexpr std::size_t kMostValueBytes = std::size_t{1} << 20U;  // Also of a whole transaction.

  // Changes with every write to a key. Zero stands for a key that is absent.
  using Revision = std::uint64_t;

  struct Entry {
    Bytes key;
    Bytes value{};
    Revision revision = 0;
  };
  struct Condition {
    Bytes key;
    Revision revision;
  };
  struct Write {
    Bytes key;
    Bytes value;  // Empty removes the key.
    // The entry is kept for at least this long, and then cleared away at the store's leisure. Zero is for
    // ever.
    Duration life{};
  };
  struct Transaction {
    std::vector<Condition> conditions;
    std::vector<Write> writes;
  };
  enum class Outcome : std::uint8_t {
    kDone,      // It will survive a crash.
    kConflict,  // A condition did not hold. If the store had to try twice, the cause may be the first try.
    kFailed,    // The disk is full or the cluster is away. All of it was done or none, but which is unknown.
  };
  // Empty after a failure.
  using Entries = std::optional<std::vector<Entry>>;

  virtual ~Store() = default;

  // One entry for each key, in the same order, all as they stood at one moment after the call.
  virtual void read(std::vector<Bytes> keys, std::function<void(Entries)> done) = 0;
  // The first `most` entries from `from` up to, but not including, `to`, in the order of their keys' bytes.
  virtual void scan(Bytes from, Bytes to, std::size_t most, std::function<void(Entries)> done) = 0;
  // Makes all of the writes, each to a different key, if every key still has its condition's revision.
  virtual void commit(WallTime now, Transaction transaction, std::function<void(Outcome)> done) = 0;
};

}  // namespace spindrift
