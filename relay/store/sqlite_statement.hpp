#pragma once

#include <sqlite3.h>

#include <memory>
#include <stdexcept>

#include "core/base/bytes.hpp"

namespace spindrift {

class SqliteError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A statement that is prepared once and run many times.
class SqliteStatement {
 public:
  // One run. Its end resets the statement, which would otherwise hold a lock.
  class Rows {
   public:
    explicit Rows(sqlite3_stmt* statement) : statement_{statement, sqlite3_reset} {}

    bool next() {
      const int result = sqlite3_step(statement_.get());
      if (result != SQLITE_ROW && result != SQLITE_DONE) fail(sqlite3_db_handle(statement_.get()));
      return result == SQLITE_ROW;
    }
    std::uint64_t integer(int column) { return sqlite3_column_int64(statement_.get(), column); }
    Bytes bytes(int column) {
      const auto* data = static_cast<const std::uint8_t*>(sqlite3_column_blob(statement_.get(), column));
      return {data, data + sqlite3_column_bytes(statement_.get(), column)};
    }

   private:
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  };

  SqliteStatement(sqlite3* database, const char* sql) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v3(database, sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr) != SQLITE_OK)
      fail(database);
    statement_.reset(prepared);
  }

  // The values are not copied, so they must outlive the rows.
  template <class... Values>
  Rows query(const Values&... values) {
    [[maybe_unused]] int place = 0;
    if (((bind(++place, values) != SQLITE_OK) || ...)) fail(sqlite3_db_handle(statement_.get()));
    return Rows{statement_.get()};
  }
  template <class... Values>
  void run(const Values&... values) {
    query(values...).next();
  }

  [[noreturn]] static void fail(sqlite3* database) { throw SqliteError{sqlite3_errmsg(database)}; }

 private:
  int bind(int place, ByteView value) {
    // A null pointer would stand for NULL.
    if (value.empty()) return sqlite3_bind_zeroblob(statement_.get(), place, 0);
    return sqlite3_bind_blob64(statement_.get(), place, value.data(), value.size(), SQLITE_STATIC);
  }
  int bind(int place, std::uint64_t value) {
    return sqlite3_bind_int64(statement_.get(), place, static_cast<std::int64_t>(value));
  }

  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
};

}  // namespace spindrift
