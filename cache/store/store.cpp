#include "cache/store/store.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "cache/store/format.hpp"
#include "cache/store/replacement.hpp"
#include "cache/store/snapshot.hpp"
#include "cache/store/sqlite.hpp"
#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/problem/fields.hpp"
#include "jit/problem/operation.hpp"

namespace tilesmith::cache {
namespace {

namespace fs = std::filesystem;

Entry merged(const Entry& stored, const Entry& offered,
             const std::optional<jit::Kernel>& timed_against) {
  if (is_outdated(stored) != is_outdated(offered)) return is_outdated(stored) ? offered : stored;
  const bool raced = timed_against && same_kernel(*timed_against, stored.kernel);
  // A caller that has seen the stored winner lose or fail knows which of its searches still count.
  if (raced && !same_binary(offered.kernel, stored.kernel)) return offered;
  // Times and searches of different methods do not compare.
  if (offered.timing_method != stored.timing_method) return offered;
  Entry entry = raced || offered.time_us < stored.time_us ? offered : stored;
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
}

/// Lets `edit` change a copy of the file, under its lock, and then puts the copy in its place.
/// Nothing is written unless `needs_edit`.
void edit_file(const fs::path& directory, int arch,
               const std::function<bool(const EntriesByKey&)>& needs_edit,
               const std::function<void(Database&, EntriesByKey&)>& edit) {
  const fs::path file = winners_file(directory, arch);
  const Replacement replacement(file);

  // Reading everything first is what keeps a damaged or newer file from being replaced.
  EntriesByKey stored = entries_by_key(directory, arch);
  if (!needs_edit(stored)) return;

  const bool fresh = !fs::exists(file);
  if (std::error_code error; !fresh && !fs::copy_file(file, replacement.draft(), error)) {
    throw jit::Error(fmt::format("{}: cannot be updated: {}", file.string(), error.message()));
  }
  {
    Database database(replacement.draft(), Database::Mode::read_write);
    database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");  // It is a draft.
    database.execute("BEGIN IMMEDIATE");
    if (fresh) {
      database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                   kApplicationId, kFormatVersion, kSchema));
    }
    edit(database, stored);
    database.run(
        "DELETE FROM blobs WHERE hash NOT IN "
        "(SELECT strategy FROM entries UNION SELECT image FROM entries)");
    database.execute("COMMIT");
  }
  replacement.commit();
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
  if (!problem.is_gemm()) {
    // Without "=", a size called m or l2 cannot be taken for another field.
    std::string sizes = jit::sizes_text(problem);
    std::ranges::replace(sizes, '=', ':');
    return fmt::format("{} {} {} align={} sm_{} sms={} l2={} gbs={}", problem.operation->full_name,
                       sizes, name_of(problem.dtype), problem.buffer_align, device.arch,
                       device.sm_count, device.l2_bytes, device.memory_bandwidth_gbs);
  }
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
  return key + jit::appended_fields(problem);
}

bool is_outdated(const Entry& entry) {
  return entry.problem.dtype == jit::DType::tf32 &&
         entry.kernel.specialization.find(jit::kRoundsTf32) == std::string::npos;
}

std::vector<Entry> read_entries(const fs::path& directory, int arch) {
  return Snapshot(directory, arch).all();
}

EntriesByKey entries_by_key(const fs::path& directory, int arch) {
  EntriesByKey by_key;
  for (const Entry& entry : read_entries(directory, arch)) {
    by_key.emplace(entry_key(entry.problem, entry.device), entry);
  }
  return by_key;
}

void store_entries(const fs::path& directory, const std::vector<Entry>& entries,
                   const std::optional<jit::Kernel>& timed_against) {
  if (entries.empty()) return;
  const int arch = entries.front().device.arch;
  for (const Entry& entry : entries) {
    if (!entry.kernel.strategy || !entry.kernel.image) {
      throw jit::Error("an entry needs a compiled kernel");
    }
    if (entry.device.arch != arch) throw jit::Error("a file holds one architecture's entries");
  }
  const auto always = [](const EntriesByKey&) { return true; };
  edit_file(directory, arch, always, [&](Database& database, EntriesByKey& stored) {
    for (const Entry& entry : entries) {
      const std::string key = entry_key(entry.problem, entry.device);
      const auto [rival, added] = stored.try_emplace(key, entry);
      if (!added) rival->second = merged(rival->second, entry, timed_against);
      write_entry(database, key, rival->second);
    }
  });
}

void withdraw_entry(const fs::path& directory, const Entry& entry) {
  const std::string key = entry_key(entry.problem, entry.device);
  const auto is_there = [&](const EntriesByKey& stored) {
    return stored.contains(key) && same_binary(stored.at(key).kernel, entry.kernel);
  };
  edit_file(directory, entry.device.arch, is_there, [&](Database& database, const EntriesByKey&) {
    database.run("DELETE FROM entries WHERE key = ?", key);
  });
}

}  // namespace tilesmith::cache
