// `tilesmith bench`: new measurements of what applications get, or of strategies, beside cuBLASLt.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jit/compile/kernel.hpp"
#include "tuner/bench/statistics.hpp"
#include "tuner/trials/figures.hpp"
#include "tuner/trials/timing.hpp"

namespace tilesmith::tuner {

inline constexpr const char* kVendorName = "cuBLASLt";
inline constexpr const char* kCopyName = "device copy";

/// What the problem is timed beside. Below, "the vendor" is either.
inline const char* yardstick_name(const jit::Problem& problem) {
  return has_vendor(problem) ? kVendorName : kCopyName;
}

struct BenchCase {
  std::string group;
  jit::Problem problem;  ///< Completed.
};

/// One contender's speed against another's, in the same rounds.
struct Versus {
  std::string rival;
  Estimate speed;
};

/// Times of launches that each had the card, and its power budget, to themselves.
struct Sustained {
  double time_us = 0;
  std::optional<double> vendor_us;

  [[nodiscard]] std::optional<double> speed() const {
    return vendor_us ? std::optional(*vendor_us / time_us) : std::nullopt;
  }
};

struct BenchResult {
  enum class Status {
    ok,
    not_served,  ///< No strategy takes the problem. Not an error.
    failed,      ///< A wrong result, a refused launch, too little memory.
  };

  std::string group;
  jit::Problem problem;
  /// A strategy's name or a cache folder; empty for the library's choice when that runs alone.
  std::string contender;
  Status status = Status::ok;
  std::string note;  ///< Why there is no time, or what to know about the vendor's.
  /// exact, nearest or default; "pinned" with `BenchOptions::pinned`; "none" if not served.
  std::string match;
  std::string strategy;
  jit::Configuration config;
  std::optional<double> time_us;
  std::optional<double> tflops;           ///< For GEMM.
  std::optional<double> gbs;              ///< For other operations.
  std::optional<double> vendor_us;        ///< cuBLASLt's fastest candidate.
  std::optional<double> vendor_first_us;  ///< Its first choice.
  std::optional<double> speed;            ///< vendor_us / time_us.
  std::optional<double> floor_us;         ///< For experts.
  Timing timing = Timing::between;
  std::optional<Sustained> sustained;
  /// These two are for named contenders alone.
  std::optional<Estimate> interval_us;
  std::vector<Versus> versus;  ///< The other contenders in their order, then the vendor.
};

/// What tuning one strategy alone gave on one problem.
struct Champion {
  std::string strategy;
  jit::Problem problem;
  std::optional<jit::Kernel> kernel;
  bool failed = false;  ///< Candidates were tried, and none passed.
  std::string note;
};

struct BenchOptions {
  int ordinal = 0;
  std::uint64_t seed = 0;
  std::filesystem::path cache_directory;
  /// If any, these stand in place of the library's choice: each with its champion, or where it has
  /// none, with its cached or default configuration.
  std::vector<jit::StrategyPtr> strategies;
  std::vector<Champion> champions;
  jit::Configuration pinned;  ///< Overrides parameters of the `strategies` that have them.
  /// More contenders: the library's choice from each of these cache folders.
  std::vector<std::filesystem::path> against;
  bool vendor = true;
  Timing timing = Timing::between;
  bool sustained = false;  ///< Adds that figure to rows of over 100 us.
  bool once = false;       ///< One checked launch of each, outside any graph, and no timing.
  std::vector<std::string> benchmark_flags;  ///< "--benchmark_filter=decode", as typed.

  /// Told of each measurement, of every repetition.
  std::function<void(const BenchResult&)> on_result = [](const BenchResult&) {};
  std::chrono::duration<double> timeout{5};  ///< For one launch.
  /// Called from another thread when a launch outlasts `timeout`. Nothing but the end of the
  /// process stops a kernel, so `run_bench` is still waiting for it.
  std::function<void(const std::string& who)> on_hang = [](const std::string&) {};
};

/// Those that `run_bench` would measure. Needs no GPU, and throws jit::InputError as it would.
std::vector<BenchCase> kept_cases(const std::vector<BenchCase>& cases, const BenchOptions& options);

/// For each case that the filter keeps, one result for each contender, in order. Prints nothing.
/// Throws jit::NoGpuError, and jit::InputError for a bad flag or pinned value.
std::vector<BenchResult> run_bench(const std::vector<BenchCase>& cases,
                                   const BenchOptions& options);

}  // namespace tilesmith::tuner
