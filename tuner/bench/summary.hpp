// The figures of a benchmark's groups of rows.
#pragma once

#include <string>
#include <vector>

#include "tuner/bench/bench.hpp"

namespace tilesmith::tuner {

/// One contender on one group.
struct GroupSummary {
  struct Speed {
    std::string rival;
    int measured = 0;  ///< The rows on which both have a time. The two figures are of these alone.
    double mean = 0;   ///< Geometric.
    double slowest = 0;
  };

  std::string group;
  std::string contender;
  int rows = 0;
  std::vector<Speed> speeds{};  ///< Against each rival that the contender met in any group.
};

/// In order of first appearance.
std::vector<GroupSummary> summarize_groups(const std::vector<BenchResult>& results);

/// Keeps each pair of a group's contenders once, under the one that comes first.
std::vector<GroupSummary> without_mirrored_pairs(std::vector<GroupSummary> groups);

}  // namespace tilesmith::tuner
