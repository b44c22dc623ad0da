#include "cache/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "cache/replacement.hpp"
#include "cache/sqlite.hpp"
#include "jit/error.hpp"
#include "jit/hash.hpp"
#include "jit/json.hpp"

namespace tilesmith::cache {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::int64_t kApplicationId = 0x54534D57;  // "TSMW"
/// Raised only when an older tilesmith would misread the file. New tables, columns and fields of
/// `record` need no new version: a merge edits a copy of the file, so it keeps what it does not
/// know.
constexpr std::int64_t kFormatVersion = 1;

/// Binaries and saved strategies are `blobs`, named by their hash: stored once, and checked on
/// reading.
constexpr const char* kSchema = R"(
  CREATE TABLE blobs (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE entries (key TEXT PRIMARY KEY, record TEXT NOT NULL, checksum TEXT NOT NULL,
                        strategy TEXT NOT NULL, image TEXT NOT NULL);)";

class NewerFormat : public jit::Error {
 public:
  using Error::Error;
};

fs::path file_of(const fs::path& directory, int arch) {
  return directory / (jit::arch_name(arch) + ".db");
}

std::string record_of(const Entry& entry) {
  json runners_up = json::array();
  for (const RunnerUp& runner : entry.runners_up) {
    runners_up.push_back({{"strategy", runner.strategy},
                          {"config", jit::config_to_json(runner.config)},
                          {"time_us", runner.time_us}});
  }
  const json record = {{"problem", entry.problem},
                       {"device", entry.device},
                       {"config", jit::config_to_json(entry.kernel.config)},
                       {"specialization", entry.kernel.specialization},
                       {"time_us", entry.time_us},
                       {"general", entry.general},
                       {"runners_up", runners_up},
                       {"searched", entry.searched},
                       {"driver_version", entry.driver_version},
                       {"nvrtc_version", entry.nvrtc_version},
                       {"timing_method", entry.timing_method},
                       {"vendor_us", entry.vendor_us},
                       {"disturbance", entry.disturbance}};
  return record.dump();
}

/// All but the strategy and the image.
Entry entry_from(const json& record) {
  Entry entry;
  record.at("problem").get_to(entry.problem);
  record.at("device").get_to(entry.device);
  entry.kernel.config = jit::config_from_json(record.at("config"));
  record.at("specialization").get_to(entry.kernel.specialization);
  record.at("time_us").get_to(entry.time_us);
  record.at("general").get_to(entry.general);
  for (const json& runner : record.at("runners_up")) {
    entry.runners_up.push_back({runner.at("strategy").get<std::string>(),
                                jit::config_from_json(runner.at("config")),
                                runner.at("time_us").get<double>()});
  }
  record.at("searched").get_to(entry.searched);
  record.at("driver_version").get_to(entry.driver_version);
  record.at("nvrtc_version").get_to(entry.nvrtc_version);
  record.at("timing_method").get_to(entry.timing_method);
  // Older files lack these.
  entry.vendor_us = record.value("vendor_us", 0.0);
  entry.disturbance = record.value("disturbance", "");
  return entry;
}

std::string checksum_of(const std::string& record, const std::string& strategy_hash,
                        const std::string& image_hash) {
  return jit::hash_hex(record + strategy_hash + image_hash);
}

void check_format(const Database& database, const fs::path& file) {
  if (database.pragma("application_id") != kApplicationId) {
    throw jit::Error("it is not a tilesmith cache");
  }
  if (const std::int64_t version = database.pragma("user_version"); version > kFormatVersion) {
    throw NewerFormat(fmt::format(
        "{} has format {}, and this tilesmith reads up to {}. Upgrade tilesmith, or choose another "
        "cache folder with --cache or TILESMITH_CACHE.",
        file.string(), version, kFormatVersion));
  }
}

std::vector<Entry> read_file(const fs::path& file) {
  const Database database(file, Database::Mode::immutable);
  check_format(database, file);

  std::map<std::string, std::shared_ptr<const std::string>> blobs;
  const auto blob = [&](const std::string& hash) {
    auto& bytes = blobs[hash];
    if (!bytes) {
      Statement row = database.query("SELECT bytes FROM blobs WHERE hash = ?", hash);
      bytes = std::make_shared<const std::string>(row.step() ? row.text(0) : "");
      if (jit::hash_hex(*bytes) != hash) throw jit::Error("a kernel does not match its checksum");
    }
    return bytes;
  };

  std::map<std::string, jit::StrategyPtr> strategies;
  std::vector<Entry> entries;
  for (auto row =
           database.query("SELECT record, strategy, image, checksum FROM entries ORDER BY key");
       row.step();) {
    const std::string record = row.text(0);
    if (checksum_of(record, row.text(1), row.text(2)) != row.text(3)) {
      throw jit::Error("an entry does not match its checksum");
    }
    jit::StrategyPtr& strategy = strategies[row.text(1)];
    if (!strategy) strategy = jit::restore_strategy(*blob(row.text(1)));
    Entry& entry = entries.emplace_back(entry_from(json::parse(record)));
    entry.kernel.strategy = strategy;
    entry.kernel.image = blob(row.text(2));
  }
  return entries;
}

bool same_kernel(const jit::Kernel& first, const jit::Kernel& second) {
  return first.strategy->source_hash == second.strategy->source_hash &&
         first.config == second.config && first.specialization == second.specialization;
}

Entry merged(const Entry& stored, const Entry& offered,
             const std::optional<jit::Kernel>& timed_against) {
  const bool displaces = offered.time_us < stored.time_us ||
                         (timed_against && same_kernel(*timed_against, stored.kernel));
  Entry entry = displaces ? offered : stored;
  entry.searched = offered.searched;
  entry.searched.insert(stored.searched.begin(), stored.searched.end());
  return entry;
}

void write_entry(Database& database, const std::string& key, const Entry& entry) {
  const auto add_blob = [&](const std::string& bytes) {
    std::string hash = jit::hash_hex(bytes);
    database.run("INSERT OR IGNORE INTO blobs (hash, bytes) VALUES (?, ?)", hash, Blob{bytes});
    return hash;
  };
  const std::string strategy = add_blob(jit::save_strategy(*entry.kernel.strategy));
  const std::string image = add_blob(*entry.kernel.image);
  const std::string record = record_of(entry);
  database.run(
      "REPLACE INTO entries (key, record, checksum, strategy, image) VALUES (?, ?, ?, ?, ?)", key,
      record, checksum_of(record, strategy, image), strategy, image);
  database.run(
      "DELETE FROM blobs WHERE hash NOT IN "
      "(SELECT strategy FROM entries UNION SELECT image FROM entries)");
}

std::optional<fs::path> from_environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace

fs::path cache_directory(const std::optional<fs::path>& chosen) {
  if (chosen && !chosen->empty()) return *chosen;
  if (const auto own = from_environment("TILESMITH_CACHE")) return *own;
  if (const auto caches = from_environment("XDG_CACHE_HOME")) return *caches / "tilesmith";
  if (const auto home = from_environment("HOME")) return *home / ".cache" / "tilesmith";
  throw jit::InputError(
      "HOME is not set, so there is no default cache folder; set TILESMITH_CACHE");
}

std::string entry_key(const jit::Problem& problem, const jit::Device& device) {
  using enum jit::Operand;
  std::string key = fmt::format(
      "gemm m={} n={} k={} {} {} {} batch={} align={},{},{},{} reads_c={:d} device_scalars={:d} "
      "bias={:d} {} sm_{} sms={} l2={} gbs={}",
      problem.m, problem.n, problem.k, name_of(problem.dtype), name_of(problem.out_dtype),
      name_of(problem.layout), problem.batch, alignment(problem, a), alignment(problem, b),
      alignment(problem, c), alignment(problem, d), problem.reads_c(), problem.device_scalars,
      problem.bias, name_of(problem.activation), device.arch, device.sm_count, device.l2_bytes,
      device.memory_bandwidth_gbs);
  // Files hold these keys, so later fields are left out at their defaults.
  if (problem.scale_a != jit::Scale::none || problem.scale_b != jit::Scale::none) {
    key += fmt::format(" scales={},{}", name_of(problem.scale_a), name_of(problem.scale_b));
  }
  if (problem.function != nullptr) key += " function=" + problem.function->hash;
  return key;
}

std::vector<Entry> read_entries(const fs::path& directory, int arch) {
  const fs::path file = file_of(directory, arch);
  std::error_code ignored;
  if (fs::status(file, ignored).type() == fs::file_type::not_found) return {};
  try {
    return read_file(file);
  } catch (const NewerFormat&) {
    throw;
  } catch (const std::exception& error) {
    if (faccessat(AT_FDCWD, file.c_str(), R_OK, AT_EACCESS) != 0 && errno == EACCES) {
      throw jit::Error(
          fmt::format("{}: permission denied; ask its owner to make it readable, or choose another "
                      "cache folder",
                      file.string()));
    }
    std::string_view cause = error.what();
    if (const auto end = cause.rfind(".db: "); end != std::string_view::npos) {
      cause.remove_prefix(end + 5);  // SQLite's errors name the file too.
    }
    throw jit::Error(fmt::format(
        "{} is damaged or unreadable: {}. It has been left as it is; move it away and tune again.",
        file.string(), cause));
  }
}

void store_entry(const fs::path& directory, const Entry& entry,
                 const std::optional<jit::Kernel>& timed_against) {
  if (!entry.kernel.strategy || !entry.kernel.image) {
    throw jit::Error("an entry needs a compiled kernel");
  }
  const fs::path file = file_of(directory, entry.device.arch);
  const Replacement replacement(file);

  // Reading everything first is what keeps a damaged or newer file from being replaced.
  const std::vector<Entry> stored = read_entries(directory, entry.device.arch);
  const std::string key = entry_key(entry.problem, entry.device);
  const auto rival = std::ranges::find(
      stored, key, [](const Entry& other) { return entry_key(other.problem, other.device); });

  const bool fresh = !fs::exists(file);
  if (std::error_code error; !fresh && !fs::copy_file(file, replacement.draft(), error)) {
    throw jit::Error(fmt::format("{}: cannot be updated: {}", file.string(), error.message()));
  }
  {
    Database database(replacement.draft(), Database::Mode::read_write);
    database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");  // It is a draft.
    if (fresh) {
      database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                   kApplicationId, kFormatVersion, kSchema));
    }
    write_entry(database, key,
                rival == stored.end() ? entry : merged(*rival, entry, timed_against));
  }
  replacement.commit();
}

}  // namespace tilesmith::cache
