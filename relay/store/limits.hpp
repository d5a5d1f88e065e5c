#pragma once

#include "relay/directory/store.hpp"

namespace spindrift {

// Every store refuses the same transactions, so that what works on one works on the other.
inline bool within_limits(const Store::Transaction& transaction) {
  std::size_t bytes = 0;
  for (const Store::Write& write : transaction.writes) bytes += write.value.size();
  return transaction.conditions.size() <= Store::kMostKeys && transaction.writes.size() <= Store::kMostKeys &&
         bytes <= Store::kMostValueBytes;
}

}  // namespace spindrift
