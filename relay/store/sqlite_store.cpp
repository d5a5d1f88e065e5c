#include "relay/store/sqlite_store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "core/base/user_error.hpp"
#include "relay/store/limits.hpp"
#include "relay/store/sqlite_statement.hpp"

namespace spindrift {
namespace {

constexpr std::uint64_t kSchemaVersion = 1;
// `expires` is in microseconds since 1970, or zero for never.
constexpr const char* kSchema = R"(
  BEGIN;
  CREATE TABLE entries (key BLOB PRIMARY KEY, revision INTEGER NOT NULL, expires INTEGER NOT NULL,
                        value BLOB NOT NULL) WITHOUT ROWID;
  CREATE INDEX expiries ON entries (expires) WHERE expires > 0;
  CREATE TABLE latest (revision INTEGER NOT NULL);
  INSERT INTO latest VALUES (0);
  PRAGMA user_version = 1;
  COMMIT;
)";
// A commit clears this many more expired entries than it writes, so that clearing keeps up.
constexpr std::size_t kSpareClearances = 16;

using Database = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

void execute(sqlite3* database, const char* sql) {
  if (sqlite3_exec(database, sql, nullptr, nullptr, nullptr) != SQLITE_OK) SqliteStatement::fail(database);
}

std::uint64_t integer_from(SqliteStatement& statement) {
  SqliteStatement::Rows rows = statement.query();
  if (!rows.next()) throw SqliteError{"a row is missing"};
  return rows.integer(0);
}

Database open_database(const std::string& path) {
  sqlite3* opened = nullptr;
  const int result = sqlite3_open(path.c_str(), &opened);
  Database database{opened, sqlite3_close};
  if (result != SQLITE_OK) throw SqliteError{sqlite3_errstr(result)};
  SqliteStatement ask_version{opened, "PRAGMA user_version"};
  const std::uint64_t version = integer_from(ask_version);
  if (version > kSchemaVersion) {
    throw UserError{
        fmt::format("{} was written by a newer Spindrift (format {}); upgrade this one", path, version)};
  }
  execute(opened, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY");
  if (version == 0) execute(opened, kSchema);
  return database;
}

std::uint64_t micros_of(WallTime time) { return time.time_since_epoch().count(); }

}  // namespace

class SqliteStore::Tables {
 public:
  explicit Tables(const std::string& path) : database_{open_database(path)} {}

  std::vector<Entry> read(std::vector<Bytes> keys) {
    std::vector<Entry> entries;
    entries.reserve(keys.size());
    begin_reading_.run();
    for (Bytes& key : keys) {
      Entry& entry = entries.emplace_back(Entry{std::move(key)});
      if (auto rows = find_.query(entry.key); rows.next()) {
        entry.revision = rows.integer(0);
        entry.value = rows.bytes(1);
      }
    }
    commit_.run();
    return entries;
  }

  std::vector<Entry> scan(const Bytes& from, const Bytes& to, std::size_t most) {
    std::vector<Entry> entries;
    auto rows =
        scan_.query(from, to, std::min<std::uint64_t>(most, std::numeric_limits<std::int64_t>::max()));
    while (rows.next()) entries.push_back({rows.bytes(0), rows.bytes(1), rows.integer(2)});
    return entries;
  }

  Outcome commit(WallTime now, const Transaction& transaction) {
    begin_writing_.run();
    const bool holds = std::ranges::all_of(transaction.conditions, [&](const Condition& condition) {
      auto rows = find_revision_.query(condition.key);
      return (rows.next() ? rows.integer(0) : 0) == condition.revision;
    });
    if (holds && !transaction.writes.empty()) apply(now, transaction.writes);
    commit_.run();
    return holds ? Outcome::kDone : Outcome::kConflict;
  }

  void roll_back() {
    // SQLite itself rolls back after some errors.
    if (sqlite3_get_autocommit(database_.get()) == 0)
      sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }

 private:
  void apply(WallTime now, const std::vector<Write>& writes) {
    advance_.run();
    const Revision revision = integer_from(latest_);
    for (const Write& write : writes) {
      if (write.value.empty()) {
        remove_.run(write.key);
      } else {
        put_.run(write.key, revision, write.life > 0s ? micros_of(now + write.life) : 0, write.value);
      }
    }
    clear_.run(micros_of(now), writes.size() + kSpareClearances);
  }

  SqliteStatement prepare(const char* sql) { return {database_.get(), sql}; }

  Database database_;
  SqliteStatement begin_reading_ = prepare("BEGIN");
  SqliteStatement begin_writing_ = prepare("BEGIN IMMEDIATE");
  SqliteStatement commit_ = prepare("COMMIT");
  SqliteStatement find_ = prepare("SELECT revision, value FROM entries WHERE key = ?");
  SqliteStatement find_revision_ = prepare("SELECT revision FROM entries WHERE key = ?");
  SqliteStatement scan_ =
      prepare("SELECT key, value, revision FROM entries WHERE key >= ? AND key < ? ORDER BY key LIMIT ?");
  SqliteStatement advance_ = prepare("UPDATE latest SET revision = revision + 1");
  SqliteStatement latest_ = prepare("SELECT revision FROM latest");
  SqliteStatement put_ = prepare("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)");
  SqliteStatement remove_ = prepare("DELETE FROM entries WHERE key = ?");
  SqliteStatement clear_ = prepare(
      "DELETE FROM entries WHERE key IN (SELECT key FROM entries WHERE expires > 0 AND expires < ? LIMIT ?)");
};

SqliteStore::SqliteStore(const std::string& path, Complaint complain)
    : path_{path}, complain_{std::move(complain)} {
  try {
    tables_ = std::make_unique<Tables>(path);
  } catch (const SqliteError& error) {
    throw UserError{fmt::format(
        "cannot use the directory's database {}: {}; check the disk, or restore the file from a backup", path,
        error.what())};
  }
}

SqliteStore::~SqliteStore() = default;

void SqliteStore::read(std::vector<Bytes> keys, std::function<void(Entries)> done) {
  Entries entries;
  if (keys.size() <= kMostKeys) attempt([&] { entries = tables_->read(std::move(keys)); });
  done(std::move(entries));
}

void SqliteStore::scan(Bytes from, Bytes to, std::size_t most, std::function<void(Entries)> done) {
  Entries entries;
  attempt([&] { entries = tables_->scan(from, to, most); });
  done(std::move(entries));
}

void SqliteStore::commit(WallTime now, Transaction transaction, std::function<void(Outcome)> done) {
  Outcome outcome = Outcome::kFailed;
  if (within_limits(transaction)) attempt([&] { outcome = tables_->commit(now, transaction); });
  done(outcome);
}

void SqliteStore::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const SqliteError& error) {
    tables_->roll_back();
    if (!complain_) return;
    complain_(fmt::format("the directory's database {} failed: {}; free some space on its disk, or check it",
                          path_, error.what()));
  }
}

}  // namespace spindrift
