#include "tuner/exchange/replay.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tuner/run/problem_search.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kRunnersUp = 5;

Landscape landscape_of(const Recording::Trials& trials) {
  jit::Space space;
  for (const auto& [point, trial] : trials) {
    space.strategy = trial.strategy;
    space.points.push_back(point);
    space.estimate_ns.push_back(std::llround(trial.estimate_us * 1e3));
  }
  return Landscape(std::move(space));
}

TuneResult replay_problem(const Recording::Problem& recorded, const SearchOptions& options,
                          const OnTrial& on_trial, const std::function<bool()>& out_of_time) {
  TuneResult result;
  result.row.problem = recorded.problem;
  std::vector<Landscape> landscapes;
  for (const auto& [name, trials] : recorded.by_strategy) {
    landscapes.push_back(landscape_of(trials));
    for (const auto& [point, trial] : trials) {
      if (trial.outcome != Outcome::ok) continue;
      result.optimum_us = std::min(trial.time_us, result.optimum_us.value_or(trial.time_us));
    }
  }

  ProblemSearch search(std::move(landscapes), options.kind, options.seed);
  const int limit = options.evaluations.value_or(options.kind == SearchKind::exhaustive
                                                     ? std::numeric_limits<int>::max()
                                                     : kReplayEvaluations);
  while (search.tally().evaluations < limit && (search.standings().empty() || !out_of_time())) {
    const auto candidate = search.search().ask(Need::any);
    if (!candidate) break;
    const Landscape& landscape = search.landscapes()[candidate->strategy];
    const jit::Strategy& strategy = *landscape.strategy();
    const jit::Point point = jit::point_of(strategy, landscape.config(candidate->index)).value();
    const TrialRecord& known = recorded.by_strategy.at(strategy.name).at(point);
    const TrialRecord trial =
        search.record(*candidate, {known.outcome, known.time_us, 0, known.cause});
    if (on_trial) on_trial(recorded.problem, trial);
  }

  const std::vector<Scored>& standings = search.standings();
  result.status = standings.empty() ? TuneResult::Status::failed : TuneResult::Status::tuned;
  result.tally = search.tally();
  if (!standings.empty()) result.best = search.describe(standings[0]);
  for (std::size_t i = 1; i < standings.size() && i <= kRunnersUp; ++i) {
    result.runners_up.push_back(search.describe(standings[i]));
  }
  return result;
}

}  // namespace

TuneReport replay(const Recording& recording, const SearchOptions& options,
                  const OnTrial& on_trial) {
  const auto elapsed_s = [start = std::chrono::steady_clock::now()] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  TuneReport report;
  report.device = recording.device;
  report.replay = true;
  report.kernel = recording.kernel;
  for (const Recording::Problem& recorded : recording.problems) {
    const double share = static_cast<double>(report.results.size() + 1) /
                         static_cast<double>(recording.problems.size());
    report.results.push_back(replay_problem(recorded, options, on_trial, [&] {
      return options.budget_s && elapsed_s() > *options.budget_s * share;
    }));
    report.trials += report.results.back().tally.evaluations;
  }
  report.elapsed_s = elapsed_s();
  return report;
}

}  // namespace tilesmith::tuner
