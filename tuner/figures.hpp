// The figures that reports derive from times.
#pragma once

#include <string>
#include <vector>

#include "tuner/bench/bench.hpp"

namespace tilesmith::tuner {

double tflops(const jit::Problem& problem, double time_us);

struct GroupSpeed {
  std::string group;
  int rows = 0;
  int measured = 0;  ///< The rows that have a speed. The two figures are of these alone.
  double speed = 0;  ///< The geometric mean.
  double slowest = 0;
};

/// In order of first appearance.
std::vector<GroupSpeed> group_speeds(const std::vector<BenchResult>& results);

}  // namespace tilesmith::tuner
