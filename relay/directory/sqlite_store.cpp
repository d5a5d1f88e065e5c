#include "relay/directory/sqlite_store.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include "core/base/user_error.hpp"
#include "core/records/fields.hpp"

namespace spindrift {
namespace {

constexpr std::int64_t kSchemaVersion = 1;
constexpr const char* kSchema = R"(
  BEGIN;
  CREATE TABLE relays (identity BLOB PRIMARY KEY, descriptor BLOB NOT NULL, weight INTEGER NOT NULL);
  CREATE TABLE leases (service BLOB PRIMARY KEY, name TEXT UNIQUE, ipv4 INTEGER NOT NULL UNIQUE,
                       ipv6 BLOB NOT NULL UNIQUE, expires INTEGER NOT NULL, document BLOB NOT NULL);
  PRAGMA user_version = 1;
  COMMIT;
)";

// Bound values are not copied, so they must outlive the statement.
class Statement {
 public:
  Statement(sqlite3* database, std::string_view sql) : database_{database} {
    check(sqlite3_prepare_v2(database, sql.data(), static_cast<int>(sql.size()), &statement_, nullptr));
  }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;
  ~Statement() { sqlite3_finalize(statement_); }

  Statement& bind(ByteView value) {
    return check(sqlite3_bind_blob64(statement_, ++bound_, value.data(), value.size(), SQLITE_STATIC));
  }
  Statement& bind(std::string_view value) {
    return check(
        sqlite3_bind_text64(statement_, ++bound_, value.data(), value.size(), SQLITE_STATIC, SQLITE_UTF8));
  }
  Statement& bind(std::uint64_t value) {
    return check(sqlite3_bind_int64(statement_, ++bound_, static_cast<std::int64_t>(value)));
  }

  // Returns true if there is a row.
  bool step() {
    const int result = sqlite3_step(statement_);
    if (result != SQLITE_ROW && result != SQLITE_DONE) check(result);
    return result == SQLITE_ROW;
  }
  std::int64_t integer(int column) { return sqlite3_column_int64(statement_, column); }
  ByteView bytes(int column) {
    const auto* data = static_cast<const std::uint8_t*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  Statement& check(int result) {
    if (result != SQLITE_OK) throw StoreError{sqlite3_errmsg(database_)};
    return *this;
  }

  sqlite3* database_;
  sqlite3_stmt* statement_ = nullptr;
  int bound_ = 0;
};

void execute(sqlite3* database, const char* sql) {
  if (sqlite3_exec(database, sql, nullptr, nullptr, nullptr) != SQLITE_OK)
    throw StoreError{sqlite3_errmsg(database)};
}

template <class Value>
std::optional<StoredLease> find_lease(sqlite3* database, std::string_view column, const Value& value) {
  Statement query{
      database,
      fmt::format("SELECT service, name, ipv4, ipv6, expires, document FROM leases WHERE {} = ?", column)};
  if (!query.bind(value).step()) return std::nullopt;
  return StoredLease{Reader{query.bytes(0)}.array<32>(),
                     std::string{text_of(query.bytes(1))},
                     static_cast<std::uint32_t>(query.integer(2)),
                     {Reader{query.bytes(3)}.array<16>()},
                     WallTime{std::chrono::milliseconds{query.integer(4)}},
                     to_bytes(query.bytes(5))};
}

}  // namespace

SqliteStore::SqliteStore(const std::string& path) : database_{nullptr, sqlite3_close} {
  sqlite3* opened = nullptr;
  const int result = sqlite3_open(path.c_str(), &opened);
  database_.reset(opened);
  try {
    if (result != SQLITE_OK) throw StoreError{sqlite3_errstr(result)};
    prepare_schema(path);
  } catch (const StoreError& error) {
    throw UserError{fmt::format(
        "cannot use the directory's database {}: {}; check the disk, or restore the file from a backup", path,
        error.what())};
  }
}

void SqliteStore::prepare_schema(const std::string& path) {
  std::int64_t version = 0;
  if (Statement query{database_.get(), "PRAGMA user_version"}; query.step()) version = query.integer(0);
  if (version > kSchemaVersion) {
    throw UserError{
        fmt::format("{} was written by a newer Spindrift (format {}); upgrade this one", path, version)};
  }
  execute(database_.get(), "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;");
  if (version == 0) execute(database_.get(), kSchema);
}

std::vector<StoredRelay> SqliteStore::relays() {
  std::vector<StoredRelay> relays;
  Statement query{database_.get(), "SELECT descriptor, weight FROM relays"};
  while (query.step())
    relays.push_back({to_bytes(query.bytes(0)), static_cast<std::uint32_t>(query.integer(1))});
  return relays;
}

void SqliteStore::put_relay(const VerifyKey& identity, const StoredRelay& relay) {
  Statement insert{database_.get(), "INSERT OR REPLACE INTO relays VALUES (?, ?, ?)"};
  insert.bind(identity).bind(relay.descriptor).bind(relay.weight).step();
}

void SqliteStore::remove_relay(const VerifyKey& identity) {
  Statement{database_.get(), "DELETE FROM relays WHERE identity = ?"}.bind(identity).step();
}

std::optional<StoredLease> SqliteStore::lease_by_key(const VerifyKey& service) {
  return find_lease(database_.get(), "service", service);
}

std::optional<StoredLease> SqliteStore::lease_by_name(std::string_view name) {
  return find_lease(database_.get(), "name", name);
}

std::optional<StoredLease> SqliteStore::lease_by_address(const IpAddress& address) {
  return address.is_v4() ? find_lease(database_.get(), "ipv4", address.v4_value())
                         : find_lease(database_.get(), "ipv6", address.bytes);
}

void SqliteStore::put_lease(const StoredLease& lease) {
  Statement insert{database_.get(), "INSERT OR REPLACE INTO leases VALUES (?, NULLIF(?, ''), ?, ?, ?, ?)"};
  insert.bind(lease.service).bind(std::string_view{lease.name}).bind(lease.ipv4).bind(lease.ipv6.bytes);
  insert.bind(millis_of(lease.expires)).bind(lease.document).step();
}

}  // namespace spindrift
