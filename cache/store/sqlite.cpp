#include "cache/store/sqlite.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include "jit/base/error.hpp"

namespace tilesmith::cache {
namespace {

constexpr int kBusyTimeoutMs = 60'000;

void check(sqlite3* database, int status) {
  if (status == SQLITE_OK) return;
  const char* file = sqlite3_db_filename(database, "main");
  throw jit::Error(fmt::format("{}: {}", file != nullptr ? file : "", sqlite3_errmsg(database)));
}

/// SQLite takes `immutable` only in a URI, where these three characters have a meaning.
std::string immutable_uri(const std::filesystem::path& file) {
  std::string uri = "file://";
  for (const char letter : std::filesystem::absolute(file).string()) {
    if (letter == '%' || letter == '?' || letter == '#') {
      uri += fmt::format("%{:02X}", static_cast<int>(letter));
    } else {
      uri += letter;
    }
  }
  return uri + "?immutable=1";
}

/// SQLite binds NULL for a null pointer, which an empty view may hold.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Statement::Statement(sqlite3* database, std::string_view sql) {
  sqlite3_stmt* statement = nullptr;
  check(database, sqlite3_prepare_v2(database, sql.data(), static_cast<int>(sql.size()), &statement,
                                     nullptr));
  statement_.reset(statement);
}

bool Statement::step() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) {
    check(sqlite3_db_handle(statement_.get()), status);
  }
  return status == SQLITE_ROW;
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

double Statement::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Statement::bind_integer(int index, std::int64_t value) {
  check(sqlite3_db_handle(statement_.get()), sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind(int index, double value) {
  check(sqlite3_db_handle(statement_.get()), sqlite3_bind_double(statement_.get(), index, value));
}

// NOLINTBEGIN(performance-no-int-to-ptr): SQLITE_TRANSIENT is such a cast.
void Statement::bind(int index, std::string_view value) {
  check(sqlite3_db_handle(statement_.get()),
        sqlite3_bind_text64(statement_.get(), index, data_of(value), value.size(), SQLITE_TRANSIENT,
                            SQLITE_UTF8));
}

void Statement::bind(int index, Blob value) {
  check(sqlite3_db_handle(statement_.get()),
        sqlite3_bind_blob64(statement_.get(), index, data_of(value.bytes), value.bytes.size(),
                            SQLITE_TRANSIENT));
}
// NOLINTEND(performance-no-int-to-ptr)

void Database::Close::operator()(sqlite3* database) const { sqlite3_close_v2(database); }

Database::Database(const std::filesystem::path& file, Mode mode) {
  const std::string name =
      mode == Mode::immutable ? immutable_uri(file) : std::filesystem::absolute(file).string();
  const int flags = mode == Mode::read_write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE
                                             : SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
  sqlite3* database = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &database, flags, nullptr);
  database_.reset(database);
  if (status != SQLITE_OK) {
    throw jit::Error(fmt::format("{}: {}", file.string(), sqlite3_errstr(status)));
  }
  sqlite3_busy_timeout(database, kBusyTimeoutMs);
  // Our files have neither, and in someone else's either could run for ever.
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
}

void Database::execute(const std::string& script) {
  check(database_.get(), sqlite3_exec(database_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::pragma(const std::string& name) const {
  Statement row = query("PRAGMA " + name);
  return row.step() ? row.integer(0) : 0;
}

}  // namespace tilesmith::cache
