// Google Benchmark's filter, repetitions and files, over measurements that are made elsewhere.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tuner/bench/bench.hpp"

namespace tilesmith::tuner {

/// The rows of which the filter in `flags` keeps a benchmark. Writes no file. Each row has one
/// benchmark for each of `contenders`, whose names may be empty. Throws jit::InputError.
std::vector<BenchCase> filter_cases(const std::vector<BenchCase>& cases,
                                    const std::vector<std::string>& contenders,
                                    const std::vector<std::string>& flags);

/// Gives one result for each contender, from one interleaved run.
using MeasureRow = std::function<std::vector<BenchResult>(const BenchCase&)>;

/// Measures each row once for each repetition, and returns the last repetition of each benchmark
/// that the filter keeps. Throws jit::InputError.
std::vector<BenchResult> run_benchmarks(const std::vector<BenchCase>& cases,
                                        const std::vector<std::string>& contenders,
                                        const std::vector<std::string>& flags,
                                        const MeasureRow& measure);

}  // namespace tilesmith::tuner
