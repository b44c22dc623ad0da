// `tilesmith bench`: new measurements of what applications get, beside cuBLASLt.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jit/problem.hpp"
#include "jit/strategy.hpp"
#include "jit/value.hpp"

namespace tilesmith::tuner {

struct BenchCase {
  std::string group;
  jit::Problem problem;  ///< Completed.
};

struct BenchResult {
  enum class Status {
    ok,
    not_served,  ///< No strategy takes the problem. Not an error.
    failed,      ///< A wrong result, a refused launch, too little memory.
  };

  std::string group;
  jit::Problem problem;
  Status status = Status::ok;
  std::string note;  ///< Why there is no time, or no time for the vendor.
  /// exact, nearest or default; "pinned" with `BenchOptions::pinned`; "none" if not served.
  std::string match;
  std::string strategy;
  std::string config;  ///< As `jit::to_text` gives it.
  std::optional<double> time_us;
  std::optional<double> tflops;
  std::optional<double> vendor_us;        ///< cuBLASLt's fastest candidate.
  std::optional<double> vendor_first_us;  ///< Its first choice.
  std::optional<double> speed;            ///< vendor_us / time_us.
};

struct BenchOptions {
  int ordinal = 0;
  std::uint64_t seed = 0;
  std::filesystem::path cache_directory;
  /// If any: each one's cached or default configuration, in place of the library's choice.
  std::vector<jit::StrategyPtr> strategies;
  jit::Configuration pinned;  ///< Overrides parameters of the `strategies` that have them.
  std::vector<std::string> benchmark_flags;           ///< "--benchmark_filter=decode", as typed.
  std::function<void(const BenchResult&)> on_result;  ///< Optional: told of each as it is known.
};

/// One result for each case that the filter keeps, or one for each of `strategies`, in order.
/// Prints nothing. Throws jit::NoGpuError, and jit::InputError for a bad flag or pinned value.
std::vector<BenchResult> run_bench(const std::vector<BenchCase>& cases,
                                   const BenchOptions& options);

}  // namespace tilesmith::tuner
