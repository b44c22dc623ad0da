#include "cache/store/sqlite.hpp"

#include <gtest/gtest.h>

#include "jit/base/error.hpp"
#include "tests/cache/fixtures.hpp"

namespace tilesmith::cache::testing {
namespace {

TEST(Sqlite, ValuesComeBackAsTheyWereBound) {
  const ScratchDirectory folder;
  Database database(folder.path() / "a.db", Database::Mode::read_write);
  database.execute("CREATE TABLE t (i, r, s, b, e NOT NULL)");
  const std::string text = "it's'); DROP TABLE t; --";
  const std::string bytes("a\0b", 3);
  database.run("INSERT INTO t VALUES (?, ?, ?, ?, ?)", std::int64_t{1} << 40, 0.25, text,
               Blob{bytes}, Blob{});

  Statement row = database.query("SELECT * FROM t WHERE s = ?", text);
  ASSERT_TRUE(row.step());
  EXPECT_EQ(row.integer(0), std::int64_t{1} << 40);
  EXPECT_EQ(row.real(1), 0.25);
  EXPECT_EQ(row.text(2), text);
  EXPECT_EQ(row.text(3), bytes);
  EXPECT_EQ(row.text(4), "");
  EXPECT_FALSE(row.step());
}

TEST(Sqlite, OnlyACommittedTransactionLasts) {
  const ScratchDirectory folder;
  const auto open = [&] { return Database(folder.path() / "a.db", Database::Mode::read_write); };
  open().execute("CREATE TABLE t (i)");
  open().execute("BEGIN IMMEDIATE; INSERT INTO t VALUES (1)");
  open().execute("BEGIN IMMEDIATE; INSERT INTO t VALUES (2); COMMIT");
  const Database database = open();
  Statement row = database.query("SELECT sum(i) FROM t");
  ASSERT_TRUE(row.step());
  EXPECT_EQ(row.integer(0), 2);
}

TEST(Sqlite, ReadersTakeAnyFileNameAndCannotWrite) {
  const ScratchDirectory folder;
  const auto file = folder.path() / "50%25 off? #1.db";
  EXPECT_THROW(Database(file, Database::Mode::read_only), jit::Error);
  Database(file, Database::Mode::read_write).execute("PRAGMA user_version = 7");
  for (const auto mode : {Database::Mode::read_only, Database::Mode::immutable}) {
    Database database(file, mode);
    EXPECT_EQ(database.pragma("user_version"), 7);
    EXPECT_THROW(database.execute("CREATE TABLE t (i)"), jit::Error);
  }
}

}  // namespace
}  // namespace tilesmith::cache::testing
