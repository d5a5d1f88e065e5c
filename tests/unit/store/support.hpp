#pragma once

#include "relay/store/open_store.hpp"
#include "tests/unit/runtime/support.hpp"

namespace spindrift {

using Outcome = Store::Outcome;

inline Bytes raw(std::string_view text) { return to_bytes(bytes_of(text)); }

// A store whose calls return their results.
struct WaitingStore {
  explicit WaitingStore(const StoreConfig& config, const std::filesystem::path& folder = {})
      : store{open_store(loop, config, folder)} {}

  template <class Result>
  Result await(const std::function<void(std::function<void(Result)>)>& call) {
    std::vector<Result> results;
    call([&](Result result) { results.push_back(std::move(result)); });
    if (results.empty()) run_until(loop, [&] { return !results.empty(); });
    EXPECT_EQ(results.size(), 1U);
    return results.front();
  }

  Store::Entries read(const std::vector<Bytes>& keys) {
    return await<Store::Entries>([&](auto done) { store->read(keys, done); });
  }
  Store::Entries scan(const Bytes& from, const Bytes& to, std::size_t most) {
    return await<Store::Entries>([&](auto done) { store->scan(from, to, most, done); });
  }
  Outcome commit(const Store::Transaction& transaction) {
    return await<Outcome>([&](auto done) { store->commit(now, transaction, done); });
  }
  Store::Entry get(std::string_view key) { return read({raw(key)}).value().at(0); }
  Outcome put(std::string_view key, std::string_view value, Duration life = {}) {
    return commit({{}, {{raw(key), raw(value), life}}});
  }

  WallTime now{1'800'000'000s};
  EventLoop loop;
  std::unique_ptr<Store> store;
};

}  // namespace spindrift
