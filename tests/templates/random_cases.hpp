// Seeded random configurations of a strategy, with random problems for each.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/strategy/strategy.hpp"

namespace tilesmith::tuner {

/// Quantised problems have packed weights or block scales.
enum class Kinds { all, unquantised, quantised };

struct CaseOptions {
  int binaries = 48;
  int runs = 6;  ///< For each binary, at most.
  std::uint64_t seed = 1;
  std::int64_t largest = 2400;  ///< Of m and n; k goes to three times this.
  /// Packed, with a square D and one type in and out, so that D can be the next launch's A or B.
  bool chainable = false;
  Kinds kinds = Kinds::all;
  /// Whether every problem or none has some of experts, a gather, scale_d and a gate. Otherwise a
  /// strategy that supports any of them gets both kinds.
  std::optional<bool> routed{};
};

struct RandomRun {
  jit::Problem problem;
  jit::Configuration config;
};

/// Runs that share one binary. They differ in sizes, placement and the parameters that cost no
/// compile.
using RandomBinary = std::vector<RandomRun>;

/// From the whole valid space, not the focus, preferring the values that have been used least.
/// None if the strategy takes no problem on the device. Throws jit::Error if it takes some but no
/// configuration is drawn, so that a test fails and is not skipped.
std::vector<RandomBinary> random_binaries(const jit::StrategyPtr& strategy,
                                          const jit::Device& device, const CaseOptions& options);

}  // namespace tilesmith::tuner
