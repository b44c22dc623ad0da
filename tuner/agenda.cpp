#include "tuner/agenda.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "tuner/searched.hpp"

namespace tilesmith::tuner {
namespace {

constexpr double kSecondsPerProblem = 6;
constexpr double kLeastSeconds = 20;

bool is_current(const Assignment& assignment, const jit::Device& device) {
  if (!assignment.stored ||
      !jit::can_serve(assignment.stored->kernel, assignment.problem, device)) {
    return false;
  }
  return std::ranges::all_of(assignment.strategies, [&](const jit::StrategyPtr& strategy) {
    return was_searched(*assignment.stored, *strategy);
  });
}

void report_stored(TuneResult& result, const cache::Entry& entry,
                   const std::vector<jit::StrategyPtr>& strategies) {
  const auto was_asked_for = [&](const Timed& timed) {
    return std::ranges::any_of(strategies, [&](const jit::StrategyPtr& strategy) {
      return strategy->name == timed.strategy;
    });
  };
  result.status = TuneResult::Status::current;
  result.general = entry.general;
  result.runners_up = entry.runners_up;
  result.best = {entry.kernel.strategy->name, entry.kernel.config, entry.time_us};
  const auto runner_up = std::ranges::find_if(result.runners_up, was_asked_for);
  if (!was_asked_for(*result.best) && runner_up != result.runners_up.end()) {
    result.kept = std::exchange(result.best, *runner_up);
    result.runners_up.erase(runner_up);
  }
}

}  // namespace

Agenda make_agenda(const std::vector<WorkloadRow>& rows, const std::vector<cache::Entry>& entries,
                   const TuneOptions& options) {
  std::map<std::string, const cache::Entry*> stored;
  for (const cache::Entry& entry : entries) {
    stored[cache::entry_key(entry.problem, entry.device)] = &entry;
  }

  Agenda agenda;
  std::map<std::string, std::size_t> assigned;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const jit::Problem& problem = rows[row].problem;
    TuneResult& result = agenda.results.emplace_back();
    result.row = rows[row];
    if (problem.m == 0 || problem.n == 0 || problem.batch == 0) {
      result.status = TuneResult::Status::current;
      result.notes = {"the output is empty, so no kernel is launched"};
      continue;
    }

    Assignment assignment{row, problem, {}, std::nullopt};
    std::vector<std::string> refusals;
    for (const jit::StrategyPtr& strategy : options.strategies) {
      if (const auto why = jit::why_not_applicable(*strategy, problem, options.device)) {
        refusals.push_back(fmt::format("{}: {}", strategy->name, *why));
      } else {
        assignment.strategies.push_back(strategy);
      }
    }
    const std::string key = cache::entry_key(problem, options.device);
    if (const auto found = stored.find(key); found != stored.end()) {
      assignment.stored = *found->second;
    }

    if (assignment.strategies.empty()) {
      result.status = TuneResult::Status::not_served;
      result.notes = std::move(refusals);
    } else if (!options.force && options.pins.empty() && is_current(assignment, options.device)) {
      report_stored(result, *stored.at(key), assignment.strategies);
    } else if (const auto [first, is_new] = assigned.try_emplace(key, row); !is_new) {
      agenda.repeats.emplace_back(row, first->second);
    } else {
      agenda.assignments.push_back(std::move(assignment));
    }
  }

  std::ranges::stable_sort(agenda.assignments, {}, [](const Assignment& assignment) {
    const jit::Problem& p = assignment.problem;
    return std::tuple(p.dtype, p.out_dtype, p.layout, p.reads_c(), p.bias, p.activation, p.m);
  });
  return agenda;
}

std::optional<double> budget_s(const SearchOptions& search, std::size_t problems) {
  if (search.budget_s || search.evaluations || search.kind == SearchKind::exhaustive) {
    return search.budget_s;
  }
  return std::max(kLeastSeconds, kSecondsPerProblem * static_cast<double>(problems));
}

}  // namespace tilesmith::tuner
