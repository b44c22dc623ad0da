#include "tuner/figures.hpp"

#include <algorithm>
#include <cmath>

namespace tilesmith::tuner {

double tflops(const jit::Problem& problem, double time_us) {
  const double operations = 2 * static_cast<double>(problem.m) * static_cast<double>(problem.n) *
                            static_cast<double>(problem.k) * static_cast<double>(problem.batch);
  return time_us > 0 ? operations / time_us / 1e6 : 0;
}

std::vector<GroupSpeed> group_speeds(const std::vector<BenchResult>& results) {
  std::vector<GroupSpeed> groups;
  for (const BenchResult& result : results) {
    auto group = std::ranges::find(groups, result.group, &GroupSpeed::group);
    if (group == groups.end()) group = groups.insert(group, {.group = result.group});
    ++group->rows;
    if (!result.speed) continue;
    group->slowest =
        group->measured++ == 0 ? *result.speed : std::min(group->slowest, *result.speed);
    group->speed += std::log(*result.speed);
  }
  for (GroupSpeed& group : groups) {
    if (group.measured > 0) group.speed = std::exp(group.speed / group.measured);
  }
  return groups;
}

}  // namespace tilesmith::tuner
