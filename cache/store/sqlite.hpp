// Owners of SQLite's handles. Every failure is a jit::Error that names the file.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace tilesmith::cache {

/// Bytes to bind as a BLOB; a plain string is bound as TEXT.
struct Blob {
  std::string_view bytes;
};

/// A prepared statement with its values bound. It must not outlive its database.
class Statement {
 public:
  /// Moves to the next row; false when there is none.
  bool step();

  /// Columns count from 0. NULL reads as 0 or "".
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] double real(int column) const;
  /// All the bytes of a TEXT or a BLOB.
  [[nodiscard]] std::string text(int column) const;

 private:
  friend class Database;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  Statement(sqlite3* database, std::string_view sql);
  void bind_integer(int index, std::int64_t value);
  void bind(int index, std::integral auto value) {
    bind_integer(index, static_cast<std::int64_t>(value));
  }
  void bind(int index, double value);
  void bind(int index, std::string_view value);
  void bind(int index, Blob value);

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

/// Destroying it rolls back a transaction that was not committed.
class Database {
 public:
  enum class Mode {
    read_only,
    immutable,  ///< Read-only and without locks, for a file that is only ever replaced whole.
    read_write  ///< Creates the file. Waits up to a minute for another writer.
  };

  Database(const std::filesystem::path& file, Mode mode);

  /// Runs statements that take no values, separated by semicolons.
  void execute(const std::string& script);

  /// Binds copies of the values to the `?`s: `for (auto row = db.query(...); row.step();)`.
  template <typename... Values>
  [[nodiscard]] Statement query(std::string_view sql, const Values&... values) const {
    Statement statement(database_.get(), sql);
    [[maybe_unused]] int index = 0;
    (statement.bind(++index, values), ...);
    return statement;
  }

  /// Runs one statement to its end.
  template <typename... Values>
  void run(std::string_view sql, const Values&... values) {
    for (Statement statement = query(sql, values...); statement.step();) {
    }
  }

  /// An integer pragma, such as "user_version".
  [[nodiscard]] std::int64_t pragma(const std::string& name) const;

 private:
  struct Close {
    void operator()(sqlite3* database) const;
  };

  std::unique_ptr<sqlite3, Close> database_;
};

}  // namespace tilesmith::cache
