#include <sqlite3.h>

#include <filesystem>
#include <fstream>

#include "core/base/user_error.hpp"
#include "relay/directory/sqlite_store.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

StoredLease lease_of(std::uint8_t number, const std::string& name) {
  return {VerifyKey{number}, name, 0xf0000000U + number, IpAddress{{0xfd, number}}, kNoon, {number, 0, 1}};
}

class SqliteStoreTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] std::string path() const { return folder + "/directory.db"; }
  void execute(const char* sql) const {
    sqlite3* database = nullptr;
    ASSERT_EQ(sqlite3_open(path().c_str(), &database), SQLITE_OK);
    EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(database);
  }
  static void expect_refused(const std::string& file, std::string_view advice) {
    try {
      const SqliteStore store{file};
      ADD_FAILURE() << "opened " << file;
    } catch (const UserError& error) {
      const std::string message = error.what();
      EXPECT_NE(message.find(file), std::string::npos) << message;
      EXPECT_NE(message.find(advice), std::string::npos) << message;
    }
  }

  std::string folder = testing::TempDir() + "spindrift-store-XXXXXX";
};

TEST_F(SqliteStoreTest, KeepsItsRecordsAcrossAReopening) {
  const StoredLease lease = lease_of(1, "a.anon");
  {
    SqliteStore store{path()};
    store.put_relay({1}, {{9}, 1});
    store.put_relay({1}, {{0, 1, 0}, 0xffffffff});
    store.put_relay({2}, {{2}, 2});
    store.remove_relay({2});
    store.put_lease(lease);
  }
  SqliteStore store{path()};
  const std::vector<StoredRelay> relays = store.relays();
  ASSERT_EQ(relays.size(), 1U);
  EXPECT_EQ(relays[0].descriptor, (Bytes{0, 1, 0}));
  EXPECT_EQ(relays[0].weight, 0xffffffffU);
  const auto fields = [](const StoredLease& l) {
    return std::tie(l.service, l.name, l.ipv4, l.ipv6, l.expires, l.document);
  };
  for (const auto& found :
       {store.lease_by_key(lease.service), store.lease_by_name(lease.name),
        store.lease_by_address(IpAddress::v4(lease.ipv4)), store.lease_by_address(lease.ipv6)}) {
    EXPECT_TRUE(found && fields(*found) == fields(lease));
  }
}

TEST_F(SqliteStoreTest, ReplacesALeaseWithTheSameNameButNotOneWithNoName) {
  SqliteStore store{":memory:"};
  for (const StoredLease& lease :
       {lease_of(1, "a.anon"), lease_of(2, "a.anon"), lease_of(3, ""), lease_of(4, "")}) {
    store.put_lease(lease);
  }
  EXPECT_FALSE(store.lease_by_key({1}));
  EXPECT_EQ(store.lease_by_name("a.anon").value().service, VerifyKey{2});
  EXPECT_EQ(store.lease_by_key({3}).value().name, "");
  EXPECT_FALSE(store.lease_by_name(""));
}

TEST_F(SqliteStoreTest, TreatsHostileTextAsText) {
  SqliteStore store{":memory:"};
  store.put_lease(lease_of(0, "a.anon"));
  std::uint8_t number = 0;
  for (const std::string& name :
       std::vector<std::string>{"'; DROP TABLE leases; --", "' OR '1'='1", "%", "{}", "A.ANON",
                                std::string{"a.anon\0x", 8}, "\xff\xfe"}) {
    EXPECT_FALSE(store.lease_by_name(name)) << name;
    store.put_lease(lease_of(++number, name));
    EXPECT_EQ(store.lease_by_name(name).value().name, name);
  }
  EXPECT_EQ(store.lease_by_name("a.anon").value().service, VerifyKey{});
}

TEST_F(SqliteStoreTest, RefusesANewerFormatAndLeavesItAlone) {
  SqliteStore{path()}.put_lease(lease_of(1, "a.anon"));
  execute("PRAGMA user_version = 2");
  expect_refused(path(), "upgrade");
  execute("PRAGMA user_version = 1");
  EXPECT_TRUE(SqliteStore{path()}.lease_by_name("a.anon"));
}

TEST_F(SqliteStoreTest, ExplainsAFileThatItCannotUse) {
  std::ofstream{path()} << std::string(200, 'x');
  expect_refused(path(), "backup");
  expect_refused(folder + "/missing/directory.db", "check the disk");
}

}  // namespace
}  // namespace spindrift
