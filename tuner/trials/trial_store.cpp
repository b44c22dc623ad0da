#include "tuner/trials/trial_store.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cache/store/store.hpp"
#include "jit/base/hash.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/strategy/json.hpp"
#include "tuner/files/cache_files.hpp"

namespace tilesmith::tuner {
namespace {

constexpr int kFormatVersion = 1;

constexpr const char* kSchema = R"(
  CREATE TABLE binaries (
    key TEXT PRIMARY KEY, source TEXT NOT NULL, log TEXT NOT NULL, image BLOB NOT NULL);
  CREATE TABLE trials (
    problem TEXT NOT NULL, strategy TEXT NOT NULL, config TEXT NOT NULL, outcome TEXT NOT NULL,
    time_us REAL, estimate_us REAL, cause TEXT NOT NULL,
    source_hash TEXT NOT NULL, problem_key TEXT NOT NULL,
    PRIMARY KEY (problem_key, strategy, source_hash, config));
)";

/// Columns that the format's first files lack. A tilesmith that does not know them leaves them
/// NULL.
constexpr const char* kAdditions = R"(
  ALTER TABLE binaries ADD COLUMN checksum TEXT;
  ALTER TABLE trials ADD COLUMN conditions TEXT;
  ALTER TABLE trials ADD COLUMN measured_at_s REAL;
)";

bool has_additions(const cache::Database& database) {
  return database.query("SELECT 1 FROM pragma_table_info('binaries') WHERE name = 'checksum'")
      .step();
}

/// A run was killed before its first write, and the next one starts the file afresh.
bool is_blank(const cache::Database& database) { return database.pragma("schema_version") == 0; }

[[noreturn]] void fail_as_dispensable(const std::string& cause) {
  throw jit::Error(
      cause +
      "; the file holds only trials, so it can be deleted, or choose another folder with --cache");
}

/// From the row's first columns: config, outcome, time_us, estimate_us, cause, measured_at_s,
/// conditions.
TrialRecord record_in(const cache::Statement& row, const jit::StrategyPtr& strategy,
                      const std::filesystem::path& file) {
  try {
    return {strategy,
            jit::config_from_json(nlohmann::json::parse(row.text(0))),
            parse_outcome(row.text(1)),
            row.real(2),
            row.real(3),
            row.text(4),
            row.real(5),
            parse_conditions(row.text(6))};
  } catch (const std::exception&) {
    throw jit::Error(file.string() + " has a damaged trial");
  }
}

std::vector<StoredTrial> all_trials(const cache::Database& database,
                                    const std::filesystem::path& file) {
  std::vector<StoredTrial> trials;
  for (auto row = database.query(fmt::format(
           "SELECT config, outcome, time_us, estimate_us, cause, {}, problem, problem_key, "
           "strategy, source_hash FROM trials ORDER BY rowid",
           has_additions(database) ? "measured_at_s, conditions" : "0, ''"));
       row.step();) {
    trials.push_back(
        {row.text(7), row.text(8), row.text(9), row.text(10), record_in(row, nullptr, file)});
  }
  return trials;
}

/// Another compiler makes other code, with other times and other failures. Stamps that name no
/// timing are of chained times.
std::string source_stamp(const jit::Strategy& strategy, Timing timing) {
  const std::string stamp = strategy.source_hash + " " + jit::nvrtc_version();
  return timing == Timing::chained ? stamp : stamp + " " + name_of(timing);
}

void check_version(std::int64_t version, const std::filesystem::path& file) {
  if (version == kFormatVersion) return;
  throw jit::Error(
      fmt::format("{} has format {}, and this tilesmith reads {}: upgrade, or choose another "
                  "folder with --cache",
                  file.string(), version, kFormatVersion));
}

/// Only a writer can roll back the write that a killed run was in.
cache::Database open_to_read(const std::filesystem::path& file) {
  using Mode = cache::Database::Mode;
  std::error_code ignored;
  const bool unfinished = std::filesystem::exists(file.string() + "-journal", ignored);
  return {file, unfinished ? Mode::read_write : Mode::read_only};
}

cache::Database open_database(const std::filesystem::path& file) {
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  if (error) {
    throw jit::Error(fmt::format("cannot create {}: {}; choose another folder with --cache",
                                 file.parent_path().string(), error.message()));
  }
  try {
    cache::Database database(file, cache::Database::Mode::read_write);
    // A rollback journal works on network file systems, which WAL does not. Without syncs it still
    // survives a killed process, and all that a power cut can cost is a repeat of the work.
    database.execute("PRAGMA synchronous = OFF");
    database.execute("BEGIN IMMEDIATE");
    if (is_blank(database)) {
      database.execute(fmt::format("{} PRAGMA user_version = {}", kSchema, kFormatVersion));
    }
    // A write that changes nothing, so that a read-only or full disk is met before any work is
    // done.
    if (database.pragma("user_version") == kFormatVersion) {
      database.execute(fmt::format("PRAGMA user_version = {}", kFormatVersion));
      if (!has_additions(database)) database.execute(kAdditions);
    }
    database.execute("COMMIT");
    return database;
  } catch (const jit::Error& failure) {
    fail_as_dispensable(failure.what());
  }
}

}  // namespace

std::filesystem::path trial_store_file(const std::filesystem::path& directory, int arch) {
  return cache_file(std::filesystem::absolute(directory), CacheFile::trials, arch);
}

std::string verify_trial_store(const std::filesystem::path& directory, int arch) {
  const std::filesystem::path file = trial_store_file(directory, arch);
  const cache::Database database = open_to_read(file);
  if (is_blank(database)) return "trials: 0, binaries: 0";
  check_version(database.pragma("user_version"), file);
  if (auto row = database.query("PRAGMA integrity_check(1)"); row.step() && row.text(0) != "ok") {
    throw jit::Error(fmt::format("{} is damaged: {}", file.string(), row.text(0)));
  }
  int damaged = 0;
  if (has_additions(database)) {
    for (auto row = database.query("SELECT image, checksum FROM binaries WHERE checksum NOT NULL");
         row.step();) {
      damaged += jit::hash_hex(row.text(0)) == row.text(1) ? 0 : 1;
    }
  }
  if (damaged > 0) {
    throw jit::Error(
        fmt::format("{} has {} damaged binaries; `tune` compiles each again when it needs it",
                    file.string(), damaged));
  }
  const std::size_t trials = all_trials(database, file).size();
  auto binaries = database.query("SELECT count(*) FROM binaries");
  binaries.step();
  return fmt::format("trials: {}, binaries: {}", trials, binaries.integer(0));
}

std::vector<StoredTrial> read_trials(const std::filesystem::path& directory, int arch) {
  const std::filesystem::path file = trial_store_file(directory, arch);
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) return {};
  std::int64_t version = 0;
  std::vector<StoredTrial> trials;
  try {
    const cache::Database database = open_to_read(file);
    if (is_blank(database)) return {};
    version = database.pragma("user_version");
    if (version == kFormatVersion) trials = all_trials(database, file);
  } catch (const jit::Error& failure) {
    fail_as_dispensable(failure.what());
  }
  check_version(version, file);
  return trials;
}

std::string binary_source(const jit::Strategy& strategy) {
  return strategy.name + " " + jit::binary_key(strategy, "");
}

TrialStore::TrialStore(const std::filesystem::path& directory, int arch, Timing timing)
    : file_(trial_store_file(directory, arch)), timing_(timing), database_(open_database(file_)) {
  check_version(database_.pragma("user_version"), file_);
}

std::unordered_set<std::string> TrialStore::binary_keys() const {
  flush();
  std::unordered_set<std::string> keys;
  for (auto row = database_.query("SELECT key FROM binaries"); row.step();)
    keys.insert(row.text(0));
  return keys;
}

void TrialStore::add_binary(const std::string& key, const std::string& source,
                            const std::string& image, const std::string& log) {
  flush();
  database_.run(
      "INSERT OR IGNORE INTO binaries (key, source, log, image, checksum) VALUES (?, ?, ?, ?, ?)",
      key, source, log, cache::Blob{image}, jit::hash_hex(image));
}

std::string TrialStore::image(const std::string& key) {
  flush();
  std::string image;
  std::string checksum;
  if (auto row = database_.query("SELECT image, checksum FROM binaries WHERE key = ?", key);
      row.step()) {
    image = row.text(0);
    checksum = row.text(1);
  }
  if (image.empty() || (!checksum.empty() && checksum != jit::hash_hex(image))) {
    database_.run("DELETE FROM binaries WHERE key = ?", key);
    throw LostBinary(
        fmt::format("a binary in {} was damaged, or removed while in use; run the command again",
                    file_.string()));
  }
  if (checksum.empty()) {
    database_.run("UPDATE binaries SET checksum = ? WHERE key = ?", jit::hash_hex(image), key);
  }
  return image;
}

std::string TrialStore::log(const std::string& key) const {
  flush();
  auto row = database_.query("SELECT log FROM binaries WHERE key = ?", key);
  if (row.step()) return row.text(0);
  throw LostBinary(fmt::format("a binary was removed from {} while in use; run the command again",
                               file_.string()));
}

void TrialStore::add_trial(const jit::Problem& problem, const jit::Device& device,
                           const TrialRecord& trial) {
  flush();
  writing_ = std::async(std::launch::async, &TrialStore::write_trial, this, problem, device, trial);
  if (trial.outcome != Outcome::ok) flush();  // What hung the GPU must not be tried again.
}

void TrialStore::flush() const {
  if (writing_.valid()) writing_.get();
}

void TrialStore::write_trial(const jit::Problem& problem, const jit::Device& device,
                             const TrialRecord& trial) {
  database_.run(
      "INSERT OR REPLACE INTO trials (problem, strategy, config, outcome, time_us, estimate_us, "
      "cause, source_hash, problem_key, measured_at_s, conditions) "
      "VALUES (?, ?, ?, ?, nullif(?, 0), nullif(?, 0), ?, ?, ?, ?, ?)",
      jit::describe(problem), trial.strategy->name, jit::config_to_json(trial.config).dump(),
      name_of(trial.outcome), trial.time_us, trial.estimate_us, trial.cause,
      source_stamp(*trial.strategy, timing_), cache::entry_key(problem, device),
      trial.measured_at_s, conditions_text(trial.conditions));
}

std::vector<TrialRecord> TrialStore::trials(const jit::Problem& problem, const jit::Device& device,
                                            const jit::StrategyPtr& strategy) const {
  flush();
  std::vector<TrialRecord> found;
  const std::string stamp = source_stamp(*strategy, timing_);
  try {
    for (auto row = database_.query(
             "SELECT config, outcome, time_us, estimate_us, cause, measured_at_s, conditions "
             "FROM trials WHERE problem_key = ? AND strategy = ? AND source_hash = ? ORDER BY "
             "rowid",
             cache::entry_key(problem, device), strategy->name, stamp);
         row.step();) {
      found.push_back(record_in(row, strategy, file_));
    }
  } catch (const jit::Error& failure) {
    fail_as_dispensable(failure.what());
  }
  return found;
}

TrialStore::Dropped TrialStore::drop_stale(const std::vector<jit::StrategyPtr>& strategies) {
  flush();
  const auto changes = [&] {
    auto row = database_.query("SELECT changes()");
    return row.step() ? row.integer(0) : 0;
  };
  Dropped dropped;
  for (const jit::StrategyPtr& strategy : strategies) {
    database_.run("DELETE FROM trials WHERE strategy = ? AND source_hash NOT IN (?, ?)",
                  strategy->name, source_stamp(*strategy, Timing::between),
                  source_stamp(*strategy, Timing::chained));
    dropped.trials += changes();
    database_.run("DELETE FROM binaries WHERE instr(source, ?) = 1 AND source != ?",
                  strategy->name + " ", binary_source(*strategy));
    dropped.binaries += changes();
  }
  if (dropped.trials + dropped.binaries > 0) database_.execute("VACUUM");
  return dropped;
}

}  // namespace tilesmith::tuner
