#include "tuner/bench/bench.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <utility>

#include "jit/error.hpp"
#include "tuner/bench/comparison.hpp"

namespace tilesmith::tuner {
namespace {

/// The caller prints the results. Google Benchmark's own messages go to standard error.
class QuietReporter : public benchmark::BenchmarkReporter {
 public:
  QuietReporter() { SetOutputStream(&std::cerr); }
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

/// For a bad value of these, Google Benchmark would print its usage and exit with status 0.
void check_choice(const std::string& flag) {
  const std::map<std::string, std::vector<std::string>> choices = {
      {"--benchmark_out_format", {"console", "json", "csv"}},
      {"--benchmark_time_unit", {"ns", "us", "ms", "s"}}};
  const std::string name = flag.substr(0, flag.find('='));
  if (name == "--benchmark_format") {
    throw jit::InputError(
        "--benchmark_format has no effect here; use --json, or --benchmark_out=FILE for Google "
        "Benchmark's own formats");
  }
  const auto found = choices.find(name);
  if (found == choices.end()) return;
  if (std::ranges::none_of(found->second,
                           [&](const std::string& value) { return flag == name + '=' + value; })) {
    throw jit::InputError(
        fmt::format("{}: the value must be one of {}", flag, fmt::join(found->second, ", ")));
  }
}

void take_flags(std::vector<std::string> flags) {
  std::ranges::for_each(flags, check_choice);
  static std::string program = "tilesmith";  // Google Benchmark keeps the pointer.
  std::vector<char*> argv = {program.data()};
  for (std::string& flag : flags) argv.push_back(flag.data());
  int argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);
  benchmark::Initialize(&argc, argv.data());
  if (argc > 1) {
    throw jit::InputError(fmt::format(
        "Google Benchmark does not take '{}'; write its flags as in --benchmark_filter=decode",
        argv[1]));
  }
}

/// "decode/1x4096x4096_bf16_nt", and the strategy if one was asked for.
std::string benchmark_name(const BenchCase& row, const std::string& strategy) {
  std::string name = jit::describe(row.problem);
  std::ranges::replace(name, ' ', '_');
  return (row.group.empty() ? "" : row.group + '/') + name +
         (strategy.empty() ? "" : '/' + strategy);
}

void report(const BenchResult& result, benchmark::State& state) {
  if (!result.time_us) {
    state.SkipWithError(result.note.c_str());
    return;
  }
  while (state.KeepRunning()) state.SetIterationTime(*result.time_us * 1e-6);
  state.SetLabel((result.match + ' ' + result.strategy + ' ' + result.config).c_str());
  for (const auto& [name, figure] :
       {std::pair{"vendor_us", result.vendor_us},
        std::pair{"vendor_first_us", result.vendor_first_us}, std::pair{"speed", result.speed},
        std::pair{"tflops", result.tflops}}) {
    if (figure) state.counters[name] = *figure;
  }
}

}  // namespace

std::vector<BenchResult> run_bench(const std::vector<BenchCase>& cases,
                                   const BenchOptions& options) {
  take_flags(options.benchmark_flags);
  Subjects subjects(options);
  Comparison comparison(options, subjects);

  // A row's subjects are measured together, and each one's benchmark then collects its own result.
  using Place = std::pair<std::size_t, std::size_t>;
  std::map<Place, BenchResult> uncollected;
  std::map<Place, BenchResult> collected;
  const auto collect = [&](Place place, benchmark::State& state) {
    if (!uncollected.contains(place)) {
      const std::vector<BenchResult> results = comparison.run(cases[place.first]);
      for (std::size_t i = 0; i < results.size(); ++i) uncollected[{place.first, i}] = results[i];
    }
    const BenchResult& result = collected[place] = uncollected.extract(place).mapped();
    if (options.on_result) options.on_result(result);
    report(result, state);
  };

  benchmark::ClearRegisteredBenchmarks();
  for (std::size_t row = 0; row < cases.size(); ++row) {
    for (std::size_t subject = 0; subject < subjects.count(); ++subject) {
      const std::string name = benchmark_name(cases[row], subjects.strategy_name(subject));
      benchmark::RegisterBenchmark(name.c_str(),
                                   [&collect, row, subject](benchmark::State& state) {
                                     collect({row, subject}, state);
                                   })
          ->UseManualTime()
          ->Iterations(1)
          ->Unit(benchmark::kMicrosecond);
    }
  }
  QuietReporter reporter;
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::ClearRegisteredBenchmarks();
  if (matched == 0) {
    throw jit::InputError(
        "--benchmark_filter keeps no row; --benchmark_list_tests=true shows their names");
  }

  std::vector<BenchResult> results;
  results.reserve(collected.size());
  for (auto& [place, result] : collected) results.push_back(std::move(result));
  return results;
}

}  // namespace tilesmith::tuner
