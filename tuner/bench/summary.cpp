#include "tuner/bench/summary.hpp"

#include <algorithm>
#include <cmath>

namespace tilesmith::tuner {
namespace {

std::optional<double> speed_against(const BenchResult& result, const std::string& rival) {
  if (rival == yardstick_name(result.problem)) return result.speed;
  const auto versus = std::ranges::find(result.versus, rival, &Versus::rival);
  return versus == result.versus.end() ? std::nullopt : std::optional(versus->speed.median);
}

std::vector<GroupSummary::Speed> rivals_of(const std::string& contender,
                                           const std::vector<BenchResult>& results) {
  std::vector<GroupSummary::Speed> speeds;
  const auto add = [&](const std::string& rival) {
    if (std::ranges::count(speeds, rival, &GroupSummary::Speed::rival) == 0)
      speeds.push_back({rival});
  };
  for (const BenchResult& result : results) {
    if (result.contender != contender) continue;
    for (const Versus& versus : result.versus) add(versus.rival);
    if (result.speed) add(yardstick_name(result.problem));
  }
  return speeds;
}

}  // namespace

std::vector<GroupSummary> summarize_groups(const std::vector<BenchResult>& results) {
  std::vector<GroupSummary> groups;
  for (const BenchResult& result : results) {
    auto group = std::ranges::find_if(groups, [&](const GroupSummary& each) {
      return each.group == result.group && each.contender == result.contender;
    });
    if (group == groups.end()) {
      group = groups.insert(
          group, {result.group, result.contender, 0, rivals_of(result.contender, results)});
    }
    ++group->rows;
    for (GroupSummary::Speed& sum : group->speeds) {
      const auto speed = speed_against(result, sum.rival);
      if (!speed) continue;
      sum.slowest = sum.measured++ == 0 ? *speed : std::min(sum.slowest, *speed);
      sum.mean += std::log(*speed);
    }
  }
  for (GroupSummary& group : groups) {
    for (GroupSummary::Speed& speed : group.speeds) {
      if (speed.measured > 0) speed.mean = std::exp(speed.mean / speed.measured);
    }
  }
  return groups;
}

std::vector<GroupSummary> without_mirrored_pairs(std::vector<GroupSummary> groups) {
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    std::erase_if(group->speeds, [&](const GroupSummary::Speed& speed) {
      return std::any_of(groups.begin(), group, [&](const GroupSummary& earlier) {
        return earlier.group == group->group && earlier.contender == speed.rival;
      });
    });
  }
  return groups;
}

}  // namespace tilesmith::tuner
