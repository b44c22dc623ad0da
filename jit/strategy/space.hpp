// The configurations of one strategy that are worth trying on one problem.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/strategy/strategy.hpp"

namespace tilesmith::jit {

/// A configuration as a mixed-radix number of value indices, the last parameter varying fastest.
using Point = std::uint64_t;

Configuration config_at(const Strategy& strategy, Point point);
/// Nothing if a parameter is missing or has a value that the strategy does not list.
std::optional<Point> point_of(const Strategy& strategy, const Configuration& config);

struct Space {
  /// How many combinations one condition removed, after those before it.
  struct Removal {
    std::string condition;
    std::string place;  ///< "file:line".
    std::uint64_t combinations = 0;
  };

  StrategyPtr strategy;
  std::vector<Point> points;              ///< Ascending, never empty.
  std::vector<std::int64_t> estimate_ns;  ///< One for each point; empty without an `estimate`.
  std::vector<Removal> removals;
  std::uint64_t combinations = 0;  ///< Of the values that are not pinned, before any condition.
};

struct SpaceOptions {
  /// Apply `focus` too. While it leaves nothing, its conditions are dropped one at a time.
  bool focused = true;
  Configuration pinned;  ///< Parameters held at one listed value.
};

/// Throws InputError, with the constraint that emptied it, for an empty space.
Space enumerate_space(const StrategyPtr& strategy, const Problem& problem, const Device& device,
                      const SpaceOptions& options = {});

/// The strategy's `default` if it is valid here; else the valid point with the best estimate, or
/// the first. Nothing if no configuration is valid.
std::optional<Configuration> default_config(const StrategyPtr& strategy, const Problem& problem,
                                            const Device& device);

}  // namespace tilesmith::jit
