#include "tuner/trials/imports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "cache/store/replacement.hpp"
#include "cache/store/shipped.hpp"
#include "jit/base/error.hpp"
#include "jit/strategy/json.hpp"
#include "tuner/files/cache_files.hpp"
#include "tuner/files/json_file.hpp"
#include "tuner/files/json_object.hpp"

namespace tilesmith::tuner {
namespace {

namespace fs = std::filesystem;
using Entries = std::vector<cache::Entry>;

constexpr std::size_t kKeptPerProblem = 4;
constexpr int kLargestArch = 999;

std::string key_of(const cache::Entry& entry) {
  return cache::entry_key(entry.problem, entry.device);
}

bool same_choice(const cache::Entry& first, const cache::Entry& second) {
  return first.kernel.strategy->name == second.kernel.strategy->name &&
         first.kernel.config == second.kernel.config;
}

cache::Entry parse_winner(JsonObject line) {
  const jit::Problem problem = line.problem("problem");
  const jit::Device device = line.device("device");
  if (device.arch < 1 || device.arch > kLargestArch) {
    throw jit::InputError("the device needs its 'arch', such as 90");
  }
  const cache::RunnerUp winner{line.text("strategy"), jit::config_from_json(line.at("config")),
                               line.get<double>("time_us")};
  const double vendor_us = line.get("vendor_us", 0.0);
  if (std::min(winner.time_us, vendor_us) < 0 || std::max(winner.time_us, vendor_us) > 1e12) {
    throw jit::InputError("a winner needs a time_us and vendor_us from 0 to 10^12");
  }
  const bool general = line.get("general", false);
  line.note_unread({"about"});
  return bare_entry(problem, device, winner, general, vendor_us);
}

Entries parse_export(const std::string& text, const fs::path& file) {
  Entries entries;
  LeftOut left_out(file);
  read_json_lines(text, left_out, [&](const nlohmann::json& json, std::int64_t line) {
    entries.push_back(parse_winner({json, "each line", left_out, line}));
  });
  left_out.say(std::cerr);
  return entries;
}

/// The store opens its files by folder, and this one may have any name, or be a pipe or gzipped.
Entries parse_winners_file(const std::string& bytes, const fs::path& file) {
  std::string folder = (fs::temp_directory_path() / "tilesmith-XXXXXX").string();
  if (mkdtemp(folder.data()) == nullptr) throw jit::Error("cannot create " + folder);
  const fs::path copy = cache_file(folder, CacheFile::winners, kLargestArch);
  try {
    if (std::error_code ignored; fs::file_size(file, ignored) == bytes.size()) {
      fs::create_symlink(fs::absolute(file), copy);
    } else if (!(std::ofstream(copy, std::ios::binary) << bytes << std::flush)) {
      throw jit::Error(fmt::format("{}: cannot be copied to {}: {}; set TMPDIR to another folder",
                                   file.string(), folder, std::generic_category().message(errno)));
    }
    Entries entries = cache::read_entries(folder, kLargestArch);
    fs::remove_all(folder);
    return entries;
  } catch (const std::exception& error) {
    fs::remove_all(folder);
    std::string message = error.what();
    if (message.starts_with(copy.string())) message.replace(0, copy.string().size(), file.string());
    throw jit::InputError(message);
  }
}

Entries read_file(const fs::path& file) {
  const std::string bytes = read_whole_file(file);
  if (bytes.starts_with(kDatabaseHeading)) return parse_winners_file(bytes, file);
  try {
    return parse_export(bytes, file);
  } catch (const jit::InputError& error) {
    throw jit::InputError(fmt::format(
        "{}; import what `tilesmith cache export` printed, a winners' file or a cache folder",
        error.what()));
  }
}

std::vector<fs::path> files_of(const fs::path& source) {
  if (std::error_code ignored; !fs::is_directory(source, ignored)) return {source};
  std::vector<fs::path> files;
  for (const CacheFile kind : {CacheFile::winners, CacheFile::imports}) {
    for (const int arch : cached_architectures(source, kind)) {
      files.push_back(cache_file(source, kind, arch));
    }
  }
  if (files.empty()) {
    throw jit::InputError(fmt::format(
        "{} holds no winners; name the folder that has a file such as sm_90.db", source.string()));
  }
  return files;
}

/// Each problem's fastest few. The order is total, which is what makes merging commute.
std::string merged_text(const Entries& entries) {
  std::map<std::tuple<std::string, double, std::string>, const cache::Entry*> ordered;
  for (const cache::Entry& entry : entries) {
    const double written_us = std::round(entry.time_us * 1000);
    ordered[{key_of(entry), written_us, cache::shipped_line(entry)}] = &entry;
  }
  std::string text;
  std::map<std::string, std::vector<const cache::Entry*>> kept;
  for (const auto& [order, entry] : ordered) {
    auto& rivals = kept[std::get<0>(order)];
    const auto repeats = [&offered = *entry](const cache::Entry* rival) {
      return same_choice(*rival, offered);
    };
    if (rivals.size() == kKeptPerProblem || std::ranges::any_of(rivals, repeats)) continue;
    rivals.push_back(entry);
    text.append(std::get<2>(order)).append("\n");
  }
  return text;
}

void edit_imports(const fs::path& directory, int arch, const std::function<void(Entries&)>& edit) {
  const fs::path file = cache_file(directory, CacheFile::imports, arch);
  const cache::Replacement replacement(file);
  Entries entries = read_imports(directory, arch);
  edit(entries);
  std::ofstream draft(replacement.draft(), std::ios::binary);
  draft << merged_text(entries);
  draft.close();
  if (!draft) {
    throw jit::Error(fmt::format("{}: cannot be written: {}; it has been left as it was",
                                 file.string(), std::generic_category().message(errno)));
  }
  replacement.commit();
}

}  // namespace

cache::Entry bare_entry(const jit::Problem& problem, const jit::Device& device,
                        const cache::RunnerUp& winner, bool general, double vendor_us) {
  auto strategy = std::make_shared<jit::Strategy>();
  strategy->name = winner.strategy;
  cache::Entry entry;
  entry.problem = problem;
  entry.device = device;
  entry.kernel.strategy = std::move(strategy);
  entry.kernel.config = winner.config;
  entry.time_us = winner.time_us;
  entry.general = general;
  entry.vendor_us = vendor_us;
  return entry;
}

Entries read_imports(const fs::path& directory, int arch) {
  const fs::path file = cache_file(directory, CacheFile::imports, arch);
  if (std::error_code ignored; !fs::exists(file, ignored)) return {};
  try {
    return parse_export(read_whole_file(file), file);
  } catch (const jit::InputError& error) {
    throw jit::Error(
        fmt::format("{}; the file holds only first guesses, so it can be deleted", error.what()));
  }
}

Entries entries_and_imports(const fs::path& directory, int arch) {
  Entries entries = cache::read_entries(directory, arch);
  std::set<std::string> keys;
  for (const cache::Entry& entry : entries) keys.insert(key_of(entry));
  for (cache::Entry& imported : read_imports(directory, arch)) {
    if (keys.insert(key_of(imported)).second) entries.push_back(std::move(imported));
  }
  return entries;
}

ImportReport import_winners(const fs::path& directory, const std::vector<std::string>& sources) {
  ImportReport report;
  std::map<int, Entries> by_arch;
  for (const std::string& source : sources) {
    for (const fs::path& file : files_of(source)) {
      for (cache::Entry& entry : read_file(file)) {
        by_arch[entry.device.arch].push_back(std::move(entry));
        ++report.winners;
      }
    }
  }
  for (const auto& [arch, offered] : by_arch) {
    const auto tuned = cache::entries_by_key(directory, arch);
    std::set<std::string> keys;
    for (const cache::Entry& entry : offered) keys.insert(key_of(entry));
    report.problems += keys.size();
    for (const std::string& key : keys) report.tuned += tuned.count(key);
    edit_imports(directory, arch, [&added = offered](Entries& entries) {
      entries.insert(entries.end(), added.begin(), added.end());
    });
  }
  return report;
}

std::size_t prune_imports(const fs::path& directory, int arch) {
  const auto tuned = cache::entries_by_key(directory, arch);
  std::size_t dropped = 0;
  edit_imports(directory, arch, [&](Entries& entries) {
    dropped = std::erase_if(entries, [&](const cache::Entry& imported) {
      const auto own = tuned.find(key_of(imported));
      return own != tuned.end() &&
             (own->second.time_us <= imported.time_us || same_choice(own->second, imported));
    });
  });
  return dropped;
}

}  // namespace tilesmith::tuner
