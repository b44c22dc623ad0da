#include "tuner/cli/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <set>

#include "cache/store/store.hpp"
#include "jit/base/error.hpp"
#include "jit/base/suggest.hpp"
#include "jit/launch/driver.hpp"
#include "tuner/compile/compile_pool.hpp"
#include "tuner/files/cache_files.hpp"
#include "tuner/search/pins.hpp"
#include "tuner/workbench/check.hpp"
#include "tuner/workload/shard.hpp"
#include "tuner/workload/tokens.hpp"

namespace tilesmith::cli {
namespace {

namespace fs = std::filesystem;

void keep_groups(std::vector<tuner::WorkloadRow>& rows, const std::vector<std::string>& wanted) {
  std::set<std::string> groups;
  for (const tuner::WorkloadRow& row : rows) {
    if (!row.group.empty()) groups.insert(row.group);
  }
  for (const std::string& group : wanted) {
    if (groups.contains(group)) continue;
    throw jit::InputError(fmt::format("--group {}: the workload has no such group; {}", group,
                                      groups.empty()
                                          ? "its rows have no `group` column"
                                          : jit::suggest(group, {groups.begin(), groups.end()})));
  }
  std::erase_if(rows, [&](const auto& row) { return std::ranges::count(wanted, row.group) == 0; });
}

std::vector<jit::StrategyPtr> given_spaces(const Arguments& arguments) {
  std::vector<jit::StrategyPtr> chosen;
  for (const std::string& space : arguments.spaces) {
    check_space_name(space);
    const jit::StrategyPtr strategy = jit::load_strategy(space);
    const auto namesake = std::ranges::find_if(
        chosen, [&](const jit::StrategyPtr& other) { return other->name == strategy->name; });
    if (namesake == chosen.end()) {
      chosen.push_back(strategy);
    } else if ((*namesake)->source_hash != strategy->source_hash) {
      throw jit::InputError(
          fmt::format("--space {}: another strategy is also called '{}'; change the `name` of one",
                      space, strategy->name));
    }
  }
  return chosen;
}

/// Whether or not the file exists yet.
bool are_one_file(const fs::path& one, const fs::path& other) {
  std::error_code error;
  if (fs::equivalent(one, other, error)) return true;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(one), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(other), error);
}

}  // namespace

fs::path cache_directory(const Arguments& arguments) {
  fs::path directory = cache::cache_directory(arguments.cache);
  // It would pass for an empty cache.
  if (std::error_code ignored; fs::is_regular_file(directory, ignored)) {
    throw jit::InputError(fmt::format(
        "{} is a file, and a cache is a folder; name one with --cache", directory.string()));
  }
  return directory;
}

void check_space_name(const std::string& space) {
  if (fs::path file = space; file.extension() == ".cu") {
    throw jit::InputError(fmt::format(
        "{} is a kernel's source; name its strategy file, such as {}. `tilesmith new` writes both",
        space, file.replace_extension(".yaml").string()));
  }
  if (std::error_code ignored; !jit::builtin_strategy_file(space) && !fs::exists(space, ignored) &&
                               fs::exists(space + ".yaml", ignored)) {
    throw jit::InputError(
        fmt::format("{0}: no such file or built-in strategy; did you mean {0}.yaml?", space));
  }
}

void check_not_a_cache_file(const Arguments& arguments, const std::string& flag,
                            const std::string& file) {
  // Opening a pipe to look at it would wait for a writer.
  if (std::error_code ignored; fs::is_other(file, ignored)) return;
  fs::path directory;
  try {
    directory = cache::cache_directory(arguments.cache);
  } catch (const jit::InputError&) {
    directory =
        "/dev/null";  // Without HOME there is no folder to guard, and `run` must still work.
  }
  if (tuner::belongs_to_a_cache(file, directory)) {
    throw jit::InputError(
        fmt::format("{} {}: that is a cache's own file; name another", flag, file));
  }
}

void check_outputs(const Arguments& arguments) {
  std::vector<std::pair<std::string, std::string>> outputs{{"--record", arguments.record},
                                                           {"--t4", arguments.t4},
                                                           {"--export", arguments.winners_export},
                                                           {"--summary", arguments.summary}};
  for (const std::string& flag : arguments.benchmark_flags) {
    if (flag.starts_with("--benchmark_out="))
      outputs.emplace_back("--benchmark_out", flag.substr(flag.find('=') + 1));
  }
  std::vector<std::pair<std::string, std::string>> taken{{"--replay", arguments.replay},
                                                         {"the workload", arguments.workload}};
  for (const std::string& space : arguments.spaces) taken.emplace_back("--space", space);
  for (const std::string& word : arguments.program) taken.emplace_back("the program", word);
  if (const auto function = arguments.fields.find("function"); function != arguments.fields.end())
    taken.emplace_back("--function", function->second);
  std::error_code ignored;
  // A built-in name is no file.
  std::erase_if(taken, [&](const auto& input) { return !fs::exists(input.second, ignored); });

  for (const auto& [flag, file] : outputs) {
    // A device or a pipe holds nothing to lose, and a trial opening would end a pipe's reader.
    if (file.empty() || fs::is_other(file, ignored)) continue;
    check_not_a_cache_file(arguments, flag, file);
    for (const auto& [user, other] : taken) {
      if (!are_one_file(file, other)) continue;
      throw jit::InputError(
          fmt::format("{} {}: that is also the file of {}; name another", flag, file, user));
    }
    taken.emplace_back(flag, file);
    const bool existed = fs::exists(fs::symlink_status(file, ignored));
    if (!std::ofstream(file, std::ios::app)) {
      throw jit::InputError(fmt::format("{}: cannot write {}: {}", flag, file,
                                        std::generic_category().message(errno)));
    }
    if (!existed) fs::remove(file, ignored);
  }
}

std::vector<tuner::WorkloadRow> unsharded_rows(const Arguments& arguments) {
  std::vector<tuner::WorkloadRow> rows;
  if (!arguments.recorded.empty()) {
    rows = arguments.recorded;
  } else if (const auto problem = operation_problem(arguments, given_spaces(arguments))) {
    rows = {{"", *problem}};
  } else if (arguments.fields.empty()) {
    rows = tuner::read_workload(arguments.workload.empty() ? "common" : arguments.workload);
  } else if (!arguments.workload.empty()) {
    throw jit::InputError(
        "give either a workload or a problem's flags (--shape, --dtype, ...), not both");
  } else if (!arguments.fields.contains("shape")) {
    throw jit::InputError("a problem's flags need --shape MxNxK");
  } else {
    rows = {{"", tuner::problem_from_fields(arguments.fields)}};
  }
  if (!arguments.groups.empty()) keep_groups(rows, arguments.groups);
  if (arguments.tokens.empty()) return rows;
  return tuner::over_token_range(rows, tuner::parse_token_range(arguments.tokens),
                                 !arguments.no_between);
}

std::vector<tuner::WorkloadRow> rows(const Arguments& arguments) {
  return own_shard(arguments, unsharded_rows(arguments));
}

std::vector<tuner::WorkloadRow> own_shard(const Arguments& arguments,
                                          const std::vector<tuner::WorkloadRow>& rows) {
  if (arguments.shard.empty()) return rows;
  auto own = tuner::rows_of_shard(rows, tuner::parse_shard(arguments.shard));
  if (own.empty()) {
    fmt::print(stderr, "Shard {} is empty: there are more shards than problems.\n",
               arguments.shard);
  }
  return own;
}

std::vector<jit::StrategyPtr> strategies(const Arguments& arguments,
                                         const std::vector<tuner::WorkloadRow>& rows) {
  std::vector<jit::StrategyPtr> chosen = given_spaces(arguments);
  if (chosen.empty()) {
    chosen = jit::builtin_strategies();
    std::ranges::copy(jit::builtin_operation_strategies(), std::back_inserter(chosen));
    std::erase_if(chosen, [&](const jit::StrategyPtr& strategy) {
      return !rows.empty() && std::ranges::none_of(rows, [&](const tuner::WorkloadRow& row) {
        return row.problem.operation == strategy->operation;
      });
    });
  }
  if (chosen.empty()) {
    throw jit::InputError(fmt::format("no built-in strategy takes {}; name its file with --space",
                                      jit::describe(rows.front().problem)));
  }
  return tuner::strategies_with_pins(chosen, arguments.pins);
}

tuner::SearchOptions search_options(const Arguments& arguments) {
  tuner::SearchOptions options{tuner::parse_search_kind(arguments.search), std::nullopt,
                               arguments.evaluations, arguments.seed};
  if (!arguments.budget.empty()) options.budget_s = parse_seconds("--budget", arguments.budget);
  return options;
}

void check_spaces(const std::vector<jit::StrategyPtr>& strategies,
                  const std::vector<std::string>& pins,
                  const std::vector<tuner::WorkloadRow>& rows) {
  const jit::Device device = jit::typical_device(90);
  for (const jit::StrategyPtr& strategy : strategies) {
    const auto row = std::ranges::find_if(rows, [&](const tuner::WorkloadRow& candidate) {
      return !jit::why_not_applicable(*strategy, candidate.problem, device);
    });
    if (row != rows.end()) tuner::check_space(strategy, pins, row->problem, device);
  }
}

jit::Device assumed_device(const Arguments& arguments) {
  int arch = arguments.arch.empty() ? 0 : jit::parse_arch(arguments.arch);
  try {
    jit::Device detected = jit::detect_device();
    if (arch == 0 || arch == detected.arch) return detected;
  } catch (const jit::NoGpuError&) {
    if (arch == 0) {
      const std::vector<int> cached = tuner::cached_architectures(cache_directory(arguments));
      arch = cached.size() == 1 ? cached[0] : 90;
      fmt::print(stderr, "There is no GPU, so this is for {}; --arch chooses another.\n",
                 jit::arch_name(arch));
    }
  }
  const auto entries = cache::read_entries(cache_directory(arguments), arch);
  return entries.empty() ? jit::typical_device(arch) : entries[0].device;
}

int compile_workers(const Arguments& arguments, int gpus) {
  return arguments.jobs > 0 ? arguments.jobs : tuner::default_compile_workers(gpus);
}

double parse_seconds(const std::string& flag, const std::string& text) {
  constexpr double kLongestSeconds = 1e8;
  const std::map<std::string, double> units{{"ms", 1e-3}, {"", 1},     {"s", 1},
                                            {"m", 60},    {"min", 60}, {"h", 3600}};
  double number = 0;
  const char* rest = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const auto unit = units.find(*rest == ' ' ? rest + 1 : rest);
  const double seconds = unit == units.end() ? 0 : number * unit->second;
  if (seconds >= 1e-3 && seconds <= kLongestSeconds) return seconds;
  throw jit::InputError(
      fmt::format("{} {}: expected a time above 0, such as 500ms, 90s, 5m or 1h", flag, text));
}

}  // namespace tilesmith::cli
