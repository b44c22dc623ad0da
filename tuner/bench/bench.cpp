#include "tuner/bench/bench.hpp"

#include "tuner/bench/comparison.hpp"
#include "tuner/bench/google_benchmark.hpp"

namespace tilesmith::tuner {

std::vector<BenchCase> kept_cases(const std::vector<BenchCase>& cases,
                                  const BenchOptions& options) {
  return filter_cases(cases, Subjects(options).names(), options.benchmark_flags);
}

std::vector<BenchResult> run_bench(const std::vector<BenchCase>& cases,
                                   const BenchOptions& options) {
  Subjects subjects(options);
  std::optional<Comparison> comparison;
  // A bad flag is reported before a missing GPU, and that before --benchmark_out is overwritten.
  if (!kept_cases(cases, options).empty()) comparison.emplace(options, subjects);
  return run_benchmarks(cases, subjects.names(), options.benchmark_flags,
                        [&](const BenchCase& row) {
                          std::vector<BenchResult> results = comparison.value().run(row);
                          for (const BenchResult& result : results) options.on_result(result);
                          return results;
                        });
}

}  // namespace tilesmith::tuner
