// What can be learnt about a strategy without a GPU: its space, and how its candidates compile.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jit/strategy/space.hpp"
#include "tuner/compile/compile_pool.hpp"
#include "tuner/compile/resources.hpp"
#include "tuner/workbench/occupancy.hpp"
#include "tuner/workload/workload.hpp"

namespace tilesmith::tuner {

/// A problem that the strategy takes and that has the given fields. Throws InputError if there is
/// none among the common ones.
jit::Problem problem_taken_by(const jit::Strategy& strategy, const Fields& given,
                              const jit::Device& device);

struct CheckedStep {
  std::string kernel;
  Footprint footprint;
  Occupancy occupancy;
};

struct CheckedCandidate {
  jit::Configuration config;
  bool compiled = false;
  std::string log{};  ///< Only if it did not compile.
  Resources resources{};
  std::optional<std::string> refusal{};  ///< Why it cannot be launched, though it compiled.
  std::vector<CheckedStep> steps{};      ///< Those that run on this problem.
};

struct CheckReport {
  jit::Problem problem;
  jit::Device device;
  jit::Space space;
  std::size_t binaries = 0;
  /// The default, or the nearest to it that has the pinned values.
  jit::Configuration first;
  /// The first launch plan found to be beyond the device's limits, and why.
  std::optional<std::string> refused_launch;
  std::vector<CheckedCandidate> candidates;

  [[nodiscard]] std::size_t compiled() const;
  /// Those that did not compile or cannot be launched.
  [[nodiscard]] std::size_t failed() const;
};

/// Throws InputError for an empty space or an expression that fails. Launch plans are worked out
/// for a sample of at most a few thousand configurations.
CheckReport check_space(const jit::StrategyPtr& strategy, const std::vector<std::string>& pins,
                        const jit::Problem& problem, const jit::Device& device);

/// Compiles `first` and a seeded sample, `count` in all, preferring binaries not yet in the sample.
/// `on_progress` is told how many are done, of how many.
void compile_sample(CheckReport& report, std::size_t count, std::uint64_t seed, CompilePool& pool,
                    const std::function<void(std::size_t, std::size_t)>& on_progress);

}  // namespace tilesmith::tuner
