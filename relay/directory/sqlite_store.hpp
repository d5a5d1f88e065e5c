#pragma once

#include <memory>

#include "relay/directory/store.hpp"

struct sqlite3;

namespace spindrift {

class SqliteStore final : public Store {
 public:
  // Throws UserError if the file cannot be used. ":memory:" names a store that is not kept.
  explicit SqliteStore(const std::string& path);

  std::vector<StoredRelay> relays() override;
  void put_relay(const VerifyKey& identity, const StoredRelay& relay) override;
  void remove_relay(const VerifyKey& identity) override;
  std::optional<StoredLease> lease_by_key(const VerifyKey& service) override;
  std::optional<StoredLease> lease_by_name(std::string_view name) override;
  std::optional<StoredLease> lease_by_address(const IpAddress& address) override;
  void put_lease(const StoredLease& lease) override;

 private:
  void prepare_schema(const std::string& path);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
};

}  // namespace spindrift
