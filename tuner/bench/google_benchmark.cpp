#include "tuner/bench/google_benchmark.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "jit/base/error.hpp"

namespace tilesmith::tuner {
namespace {

/// A row and a contender.
using Place = std::pair<std::size_t, std::size_t>;

/// The caller prints the results.
class QuietReporter : public benchmark::BenchmarkReporter {
 public:
  explicit QuietReporter(std::ostream& messages) {
    SetOutputStream(&messages);
    SetErrorStream(&messages);
  }
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

/// For a bad value of these, Google Benchmark would measure nothing, and the status would be 0.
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
  if (flag == "--benchmark_repetitions=0" || flag.starts_with("--benchmark_repetitions=-")) {
    throw jit::InputError(flag + ": the value must be 1 or more");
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

/// "decode/1x4096x4096_bf16_nt", and the contender if it has a name.
std::string benchmark_name(const BenchCase& row, const std::string& contender) {
  std::string name = jit::describe(row.problem);
  std::ranges::replace(name, ' ', '_');
  return (row.group.empty() ? "" : row.group + '/') + name +
         (contender.empty() ? "" : '/' + contender);
}

void report(const BenchResult& result, benchmark::State& state) {
  if (!result.time_us) {
    state.SkipWithError(result.note.c_str());
    return;
  }
  while (state.KeepRunning()) state.SetIterationTime(*result.time_us * 1e-6);
  state.SetLabel(
      (result.match + ' ' + result.strategy + ' ' + jit::to_text(result.config)).c_str());
  for (const auto& [name, figure] :
       {std::pair{"vendor_us", result.vendor_us},
        std::pair{"vendor_first_us", result.vendor_first_us}, std::pair{"speed", result.speed},
        std::pair{"tflops", result.tflops}, std::pair{"gbs", result.gbs},
        std::pair{"floor_us", result.floor_us}}) {
    if (figure) state.counters[name] = *figure;
  }
}

void run_registered(const std::vector<BenchCase>& cases, const std::vector<std::string>& contenders,
                    std::ostream& messages,
                    const std::function<void(Place, benchmark::State&)>& body) {
  benchmark::ClearRegisteredBenchmarks();
  for (std::size_t row = 0; row < cases.size(); ++row) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      benchmark::RegisterBenchmark(benchmark_name(cases[row], contenders[i]).c_str(),
                                   [&body, row, i](benchmark::State& state) {
                                     body({row, i}, state);
                                   })
          ->UseManualTime()
          ->Iterations(1)
          ->Unit(benchmark::kMicrosecond);
    }
  }
  QuietReporter reporter(messages);
  const std::size_t matched = benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::ClearRegisteredBenchmarks();
  if (matched == 0) {
    throw jit::InputError(
        "--benchmark_filter keeps no row; --benchmark_list_tests=true shows their names");
  }
}

}  // namespace

std::vector<BenchCase> filter_cases(const std::vector<BenchCase>& cases,
                                    const std::vector<std::string>& contenders,
                                    const std::vector<std::string>& flags) {
  // Google Benchmark tells what its filter keeps only by running it.
  take_flags(flags);
  take_flags({"--benchmark_out="});
  std::set<std::size_t> rows;
  std::ostringstream unread;
  run_registered(cases, contenders, unread, [&](Place place, benchmark::State& state) {
    rows.insert(place.first);
    state.SkipWithError("");
  });
  std::vector<BenchCase> kept;
  kept.reserve(rows.size());
  for (const std::size_t row : rows) kept.push_back(cases[row]);
  return kept;
}

std::vector<BenchResult> run_benchmarks(const std::vector<BenchCase>& cases,
                                        const std::vector<std::string>& contenders,
                                        const std::vector<std::string>& flags,
                                        const MeasureRow& measure) {
  take_flags(flags);
  // The n-th repetitions of all a row's contenders come from the row's n-th run.
  std::vector<std::vector<std::vector<BenchResult>>> runs(cases.size());
  std::map<Place, std::size_t> repetitions;
  run_registered(cases, contenders, std::cerr, [&](Place place, benchmark::State& state) {
    const std::size_t repetition = repetitions[place]++;
    auto& of_row = runs[place.first];
    if (of_row.size() == repetition) of_row.push_back(measure(cases[place.first]));
    report(of_row[repetition].at(place.second), state);
  });

  std::vector<BenchResult> results;
  results.reserve(repetitions.size());
  for (const auto& [place, count] : repetitions) {
    results.push_back(runs[place.first][count - 1][place.second]);
  }
  return results;
}

}  // namespace tilesmith::tuner
