#include "tuner/report/progress.hpp"

#include <algorithm>
#include <numeric>

namespace tilesmith::report {
namespace {

std::vector<double> times_of(const std::vector<Trial>& trials) {
  std::vector<double> times_s(trials.size());
  std::ranges::transform(trials, times_s.begin(), &Trial::measured_at_s);
  return times_s;
}

bool all_known(const std::vector<double>& times_s) {
  return !times_s.empty() && std::ranges::min(times_s) > 0;
}

void offer(std::vector<Progress::Step>& best, double at, double time_us) {
  if (time_us > 0 && (best.empty() || time_us < best.back().time_us)) best.push_back({at, time_us});
}

/// The fewest draws without replacement that hold one of the best `rank` at least half of the time.
std::size_t median_draws(std::size_t rank, std::size_t count) {
  double missed = 1;
  std::size_t draws = 0;
  for (; missed > 0.5; ++draws) {
    missed *= static_cast<double>(count - rank - draws) / static_cast<double>(count - draws);
  }
  return draws;
}

std::vector<Progress::Step> median_random_search(const std::vector<Trial>& trials) {
  std::vector<double> times_us;
  for (const Trial& trial : trials) {
    if (trial.time_us > 0) times_us.push_back(trial.time_us);
  }
  std::ranges::sort(times_us);
  std::vector<Progress::Step> best;
  for (std::size_t rank = times_us.size(); rank > 0; --rank) {
    const auto draws = static_cast<double>(median_draws(rank, trials.size()));
    if (!best.empty() && best.back().at == draws) best.pop_back();
    offer(best, draws, times_us[rank - 1]);
  }
  return best;
}

}  // namespace

std::vector<double> elapsed_s(const std::vector<double>& times_s) {
  std::vector<double> elapsed(times_s.size());
  for (std::size_t i = 1; i < times_s.size(); ++i) {
    const double gap_s = times_s[i] - times_s[i - 1];
    elapsed[i] = elapsed[i - 1] + (gap_s > kPauseS ? 0 : std::max(gap_s, 0.0));
  }
  return elapsed;
}

double tuning_time_s(const GpuStudy& gpu) {
  std::vector<double> times_s;
  for (const ProblemStudy& problem : gpu.problems) {
    std::ranges::copy(times_of(problem.trials), std::back_inserter(times_s));
  }
  if (!all_known(times_s)) return 0;
  std::ranges::sort(times_s);
  return elapsed_s(times_s).back();
}

Progress progress_of(const ProblemStudy& problem) {
  const std::vector<Trial>& trials = problem.trials;
  Progress progress;
  progress.end = static_cast<double>(trials.size());
  if (!problem.ordered) {
    progress.axis = Progress::Axis::random_trials;
    progress.best = median_random_search(trials);
    return progress;
  }
  if (const std::vector<double> times_s = times_of(trials); all_known(times_s)) {
    progress.axis = Progress::Axis::seconds;
    progress.trial_at = elapsed_s(times_s);
    progress.end = progress.trial_at.back();
  } else {
    progress.trial_at.resize(trials.size());
    std::iota(progress.trial_at.begin(), progress.trial_at.end(), 1.0);
  }
  for (std::size_t i = 0; i < trials.size(); ++i) {
    offer(progress.best, progress.trial_at[i], trials[i].time_us);
  }
  return progress;
}

}  // namespace tilesmith::report
