#include "tuner/cli/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "jit/error.hpp"
#include "tuner/cli/inputs.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/cli/progress_bar.hpp"
#include "tuner/pins.hpp"

namespace tilesmith::cli {
namespace {

std::size_t compile_count(const std::string& text) {
  if (text == "all") return std::numeric_limits<std::size_t>::max();
  std::size_t count = 0;
  const char* end = text.data() + text.size();
  if (const auto parsed = std::from_chars(text.data(), end, count);
      !text.empty() && (parsed.ptr != end || parsed.ec != std::errc())) {
    throw jit::InputError(fmt::format("--compile {}: expected a count or `all`", text));
  }
  return count;
}

int check_t1_command(const Arguments& arguments) {
  if (!arguments.compile.empty() || !arguments.emit.empty()) {
    throw jit::InputError("a T1 space is only counted; --compile and --emit need a strategy");
  }
  print(arguments, tuner::check_t1_space(arguments.spaces.at(0), arguments.pins));
  return kDone;
}

}  // namespace

int query_command(const Arguments& arguments) {
  const jit::Problem problem = tuner::problem_from_fields(arguments.fields);
  const jit::Device device = assumed_device(arguments);
  const auto entries = cache::read_entries(cache_directory(arguments), device.arch);
  print(arguments, Answer{problem, device, cache::choose(entries, problem, device)});
  return kDone;
}

int bench_command(const Arguments& arguments) {
  std::vector<tuner::BenchCase> cases;
  for (const auto& row : rows(arguments)) cases.push_back({row.group, row.problem});
  if (cases.empty()) return kDone;
  tuner::BenchOptions options;
  options.seed = arguments.seed;
  options.cache_directory = cache_directory(arguments);
  options.benchmark_flags = arguments.benchmark_flags;
  if (!arguments.spaces.empty() || !arguments.pins.empty()) {
    options.strategies = strategies(arguments);
    options.pinned = tuner::resolve_pins(*options.strategies.at(0), arguments.pins);
  }

  std::vector<tuner::BenchResult> results;
  {
    ProgressBar bar;
    const std::size_t total = cases.size() * std::max<std::size_t>(1, options.strategies.size());
    std::size_t done = 0;
    options.on_result = [&](const tuner::BenchResult& result) {
      ++done;
      bar.show(static_cast<double>(done) / static_cast<double>(total),
               fmt::format("{}/{} | {}", done, total, jit::describe(result.problem)));
    };
    results = tuner::run_bench(cases, options);
  }
  print(arguments, results);
  const auto count = [&](tuner::BenchResult::Status status) {
    return std::ranges::count(results, status, &tuner::BenchResult::status);
  };
  using enum tuner::BenchResult::Status;
  return count(ok) > 0 && count(failed) == 0 ? kDone : kFailed;
}

int check_command(const Arguments& arguments) {
  if (tuner::is_t1_file(arguments.spaces.at(0))) return check_t1_command(arguments);
  const std::size_t count =
      std::max<std::size_t>(compile_count(arguments.compile), arguments.emit.empty() ? 0 : 1);
  const jit::StrategyPtr strategy = jit::load_strategy(arguments.spaces.at(0));
  const jit::Device device = assumed_device(arguments);
  tuner::CheckReport report =
      tuner::check_space(strategy, arguments.pins,
                         tuner::problem_taken_by(*strategy, arguments.fields, device), device);

  std::vector<std::filesystem::path> emitted;
  if (count > 0) {
    tuner::TrialStore store(cache_directory(arguments), device.arch);
    tuner::CompilePool pool(store, compile_workers(arguments));
    ProgressBar bar;
    tuner::compile_sample(report, count, arguments.seed, pool,
                          [&](std::size_t done, std::size_t all) {
                            bar.show(static_cast<double>(done) / static_cast<double>(all),
                                     fmt::format("{}/{} compiled", done, all));
                          });
    if (!arguments.emit.empty()) emitted = tuner::emit_first(report, pool, arguments.emit);
  }
  print(arguments, report);
  std::fflush(stdout);
  for (const auto& file : emitted) fmt::print(stderr, "Wrote {}\n", file.string());
  return report.failed() == 0 ? kDone : kFailed;
}

int workload_command(const Arguments& arguments) {
  print(arguments, rows(arguments));
  return kDone;
}

int doctor_command(const Arguments& arguments) {
  const std::vector<tuner::Finding> findings = tuner::examine_machine(cache_directory(arguments));
  print(arguments, findings);
  const auto is_fine = [](const tuner::Finding& finding) { return finding.ok || finding.gpu_only; };
  return std::ranges::all_of(findings, is_fine) ? kDone : kFailed;
}

}  // namespace tilesmith::cli
