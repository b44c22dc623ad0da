#include "tuner/run/finals.hpp"

#include <algorithm>

#include "jit/compile/compiler.hpp"
#include "tuner/trials/searched.hpp"

namespace tilesmith::tuner {
namespace {

/// A binary from a source that has since been edited stays only if it wins by more than noise.
constexpr double kStaleHandicap = 1.01;

jit::StrategyPtr searched_as(const Assignment& assignment, const std::string& name) {
  const auto found = std::ranges::find_if(
      assignment.strategies,
      [&](const jit::StrategyPtr& strategy) { return strategy->name == name; });
  return found == assignment.strategies.end() ? nullptr : *found;
}

}  // namespace

Finals run_finals(const Assignment& assignment, std::vector<jit::Kernel> finalists,
                  const std::vector<Timed>& also_ran, bool complete, Conditions conditions,
                  const TuneOptions& options, Measurer& measurer) {
  const jit::Problem& problem = assignment.problem;
  const std::size_t own = finalists.size();
  const cache::Entry* stored = assignment.stored ? &*assignment.stored : nullptr;
  const bool defending =
      stored != nullptr && jit::can_serve(stored->kernel, problem, options.device);
  const bool comparable = stored != nullptr && stored->timing_method == method_of(options.timing);
  std::size_t defender = own;
  bool stale = false;
  bool eligible = false;  // To be reported as this search's best.
  if (defending) {
    const auto same = std::ranges::find_if(
        finalists, [&](const jit::Kernel& kernel) { return same_binary(kernel, stored->kernel); });
    defender = static_cast<std::size_t>(same - finalists.begin());
    if (defender == own) finalists.push_back(stored->kernel);
    if (const auto strategy = searched_as(assignment, stored->kernel.strategy->name)) {
      stale = strategy->source_hash != stored->kernel.strategy->source_hash;
      eligible = !stale && options.pins.empty();
    }
  }

  const std::vector<Trial> trials = measurer.race(problem, finalists);
  Finals finals;
  finals.trials.assign(trials.begin(), trials.begin() + static_cast<std::ptrdiff_t>(own));
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (trials[i].outcome == Outcome::ok) order.push_back(i);
  }
  if (order.empty() || order[0] == own) {
    if (defending && trials[defender].outcome == Outcome::wrong) {
      cache::withdraw_entry(options.cache_directory, *stored);
    }
    return finals;
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    return trials[i].time_us * (i == own && stale ? kStaleHandicap : 1);
  });

  std::vector<Timed> ranking;
  ranking.reserve(order.size());
  for (const std::size_t i : order) {
    ranking.push_back({finalists[i].strategy->name, finalists[i].config, trials[i].time_us});
  }
  const auto add_if_strategy_is_absent = [&](const Timed& timed) {
    if (std::ranges::find(ranking, timed.strategy, &Timed::strategy) == ranking.end()) {
      ranking.push_back(timed);
    }
  };
  std::ranges::for_each(also_ran, add_if_strategy_is_absent);
  if (defending && comparable) std::ranges::for_each(stored->runners_up, add_if_strategy_is_absent);

  const std::size_t winner = order[0];
  const bool held = defending && winner == defender;
  cache::Entry entry;
  entry.problem = problem;
  entry.device = options.device;
  entry.kernel = finalists[winner];
  entry.time_us = trials[winner].time_us;
  entry.runners_up.assign(ranking.begin() + 1, ranking.end());
  entry.driver_version = options.driver_version;
  entry.nvrtc_version = held ? stored->nvrtc_version : jit::nvrtc_version();
  entry.timing_method = method_of(options.timing);
  entry.vendor_us = trials[winner].rival_us;
  entry.disturbance = conditions_text(conditions | measurer.conditions());
  if (!held || !stored->general) finals.edge_failure = measurer.check_edges(problem, entry.kernel);
  entry.general = !finals.edge_failure;
  // Earlier searches are void if their winner has failed: what lost to it may beat the new one.
  if (comparable && (!defending || trials[defender].outcome == Outcome::ok)) {
    inherit_searches(entry, *stored);
  }
  if (complete) {
    for (const jit::StrategyPtr& strategy : assignment.strategies) note_search(entry, *strategy);
  }
  cache::store_entry(options.cache_directory, entry,
                     stored != nullptr ? std::optional(stored->kernel) : std::nullopt);

  finals.entry = std::move(entry);
  const bool kept = winner == own && !eligible;
  if (kept) finals.kept = ranking[0];
  finals.best = ranking[kept ? 1 : 0];
  finals.runners_up.assign(ranking.begin() + (kept ? 2 : 1), ranking.end());
  return finals;
}

}  // namespace tilesmith::tuner
