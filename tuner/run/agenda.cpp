#include "tuner/run/agenda.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "cache/choice/choice.hpp"
#include "tuner/gpu/gpu.hpp"
#include "tuner/gpu/worker/gpu_worker.hpp"
#include "tuner/trials/searched.hpp"
#include "tuner/workload/shard.hpp"

namespace tilesmith::tuner {
namespace {

constexpr double kSecondsPerProblem = 6;
constexpr double kLeastSeconds = 20;
/// Of the budget, so that a rare call still gets a good kernel.
constexpr double kSharedEqually = 1.0 / 3;

/// With less, a search that goes on would spend its time on new finals.
constexpr double kLeastSecondsToGoOn = 2;
constexpr double kLoserWeight = 2;

bool has_usable_winner(const Assignment& assignment, const TuneOptions& options) {
  return !options.force && options.pins.empty() && assignment.stored &&
         assignment.stored->timing_method == method_of(options.timing) &&
         jit::can_serve(assignment.stored->kernel, assignment.problem, options.device);
}

/// Its winner is from a strategy as it is now, whose search never finished.
bool was_cut_short(const cache::Entry& entry, const std::vector<jit::StrategyPtr>& strategies) {
  return std::ranges::any_of(strategies, [&](const jit::StrategyPtr& strategy) {
    return strategy->source_hash == entry.kernel.strategy->source_hash &&
           !was_searched(entry, *strategy);
  });
}

/// The stored winner's time over the vendor's, for a search that goes on; 1 if it is not known.
double lag(const Assignment& assignment) {
  const auto& stored = assignment.stored;
  return assignment.goes_on && stored && stored->vendor_us > 0 ? stored->time_us / stored->vendor_us
                                                               : 1;
}

std::optional<std::size_t> row_served_by(const cache::Entry& entry,
                                         const std::vector<WorkloadRow>& rows,
                                         const jit::Device& device) {
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (cache::may_serve(entry, rows[row].problem, device)) return row;
  }
  return std::nullopt;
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
  result.vendor_us = entry.vendor_us;
  result.conditions = parse_conditions(entry.disturbance);
  result.best = {entry.kernel.strategy->name, entry.kernel.config, entry.time_us};
  const auto runner_up = std::ranges::find_if(result.runners_up, was_asked_for);
  if (!was_asked_for(*result.best) && runner_up != result.runners_up.end()) {
    result.kept = std::exchange(result.best, *runner_up);
    result.runners_up.erase(runner_up);
  }
}

/// Keeps the searches that go on only as far as the budget reaches, the furthest behind the vendor
/// first. One problem always stays, so that repeated runs come to an end.
void fit_to_budget(Agenda& agenda, double gpu_seconds) {
  std::vector<Assignment>& all = agenda.assignments;
  std::ranges::stable_sort(
      all, {}, [](const Assignment& each) { return std::pair(each.goes_on, -lag(each)); });
  while (all.size() > 1 && all.back().goes_on &&
         static_cast<double>(all.size()) * kLeastSecondsToGoOn > gpu_seconds) {
    TuneResult& result = agenda.results[all.back().row];
    if (const auto& stored = all.back().stored)
      report_stored(result, *stored, all.back().strategies);
    result.partial = true;
    all.pop_back();
  }
}

/// By the time that each problem costs the program. A plain list of shapes says nothing of that.
void weigh(Agenda& agenda, const std::vector<WorkloadRow>& rows) {
  if (std::ranges::all_of(rows, [](const WorkloadRow& row) { return row.calls == 1; })) return;
  const auto cost_us = [&](std::size_t row) {
    return static_cast<double>(std::max<std::int64_t>(rows[row].calls, 1)) *
           launch_cost_us(rows[row].problem);
  };
  std::map<std::size_t, double> costs_us;
  for (const Assignment& assignment : agenda.assignments) {
    costs_us[assignment.row] = cost_us(assignment.row);
  }
  for (const auto& [row, first] : agenda.repeats) {
    if (costs_us.contains(first)) costs_us[first] += cost_us(row);
  }
  double mean_us = 0;
  for (const auto& [row, each_us] : costs_us) {
    mean_us += each_us / static_cast<double>(costs_us.size());
  }
  for (Assignment& assignment : agenda.assignments) {
    assignment.weight = kSharedEqually + (1 - kSharedEqually) * costs_us[assignment.row] / mean_us;
  }
}

}  // namespace

Agenda make_agenda(const std::vector<WorkloadRow>& rows, const std::vector<cache::Entry>& entries,
                   const TuneOptions& options, std::size_t gpus) {
  std::map<std::string, const cache::Entry*> stored;
  for (const cache::Entry& entry : entries) {
    stored[cache::entry_key(entry.problem, entry.device)] = &entry;
  }

  Agenda agenda;
  std::map<std::string, std::size_t> assigned;
  std::vector<std::pair<std::size_t, std::size_t>>
      settled;  // A row, and one that its entry serves.
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const jit::Problem& problem = rows[row].problem;
    TuneResult& result = agenda.results.emplace_back();
    result.row = rows[row];
    if (jit::has_empty_output(problem)) {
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
    if (const auto found = stored.find(key);
        found != stored.end() && !cache::is_outdated(*found->second)) {
      assignment.stored = *found->second;
    }

    const bool usable = has_usable_winner(assignment, options);
    const bool searched = usable && was_searched(*stored.at(key), assignment.strategies);
    assignment.goes_on = usable && was_cut_short(*stored.at(key), assignment.strategies) &&
                         cache::may_serve(*stored.at(key), problem, options.device);
    if (assignment.strategies.empty()) {
      result.status = TuneResult::Status::not_served;
      result.notes = std::move(refusals);
    } else if (searched && cache::may_serve(*stored.at(key), problem, options.device)) {
      report_stored(result, *stored.at(key), assignment.strategies);
      settled.emplace_back(row, row);
    } else if (const auto owner =
                   searched ? row_served_by(*stored.at(key), rows, options.device) : std::nullopt) {
      // Tuning this row would take the entry from that one, which the next run would take back.
      settled.emplace_back(row, *owner);
    } else if (const auto bytes = tuning_bytes(problem, options.device);
               bytes > options.card_bytes) {
      result.status = TuneResult::Status::failed;
      result.notes = {
          too_large_message(problem, bytes, options.device, options.card_bytes, "in all")};
    } else if (const auto [first, is_new] = assigned.try_emplace(key, row); !is_new) {
      agenda.repeats.emplace_back(row, first->second);
    } else {
      agenda.assignments.push_back(std::move(assignment));
    }
  }

  for (const auto& [row, owner] : settled) {
    const auto retuned = assigned.find(cache::entry_key(rows[row].problem, options.device));
    const std::size_t first = retuned == assigned.end() ? owner : retuned->second;
    if (first != row) agenda.repeats.emplace_back(row, first);
  }

  if (options.search.budget_s) {
    fit_to_budget(agenda, *options.search.budget_s * static_cast<double>(gpus));
  }
  std::ranges::stable_sort(agenda.assignments, {}, [](const Assignment& assignment) {
    const jit::Problem& p = assignment.problem;
    return std::tuple(assignment.goes_on, lag(assignment) <= 1, p.dtype, p.b_dtype, p.out_dtype,
                      p.layout, p.reads_c(), p.bias, p.activation, p.scale_a, p.scale_b,
                      p.function != nullptr ? std::string_view(p.function->hash) : "", p.batch > 1,
                      p.experts > 0, p.grouped_k, p.a_rows > 0, p.scale_d, p.gate, p.interleaved,
                      p.m);
  });
  weigh(agenda, rows);
  for (Assignment& assignment : agenda.assignments) {
    if (lag(assignment) > 1) assignment.weight *= kLoserWeight;
  }
  return agenda;
}

std::vector<std::vector<Assignment>> share_out(std::vector<Assignment> assignments,
                                               std::size_t gpus, bool time_limit) {
  constexpr double kShortestTurnUs = 300;  // Shorter launches are repeated to fill it.
  const auto cost = [&](std::size_t i) {
    const double turn_us = std::max(kShortestTurnUs, launch_cost_us(assignments[i].problem));
    return std::pair(time_limit ? assignments[i].weight : turn_us, turn_us);
  };
  std::vector<std::size_t> ranked(assignments.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(), cost);

  std::vector<std::pair<double, double>> loads(gpus);
  std::vector<std::size_t> owners(assignments.size());
  for (const std::size_t i : ranked) {
    const auto lightest = std::ranges::min_element(loads);
    lightest->first += cost(i).first;
    lightest->second += cost(i).second;
    owners[i] = static_cast<std::size_t>(lightest - loads.begin());
  }
  std::vector<std::vector<Assignment>> parts(gpus);
  for (std::size_t i = 0; i < owners.size(); ++i) {
    parts[owners[i]].push_back(std::move(assignments[i]));
  }
  return parts;
}

std::optional<double> budget_s(const SearchOptions& search, std::size_t problems) {
  if (search.budget_s || search.evaluations || search.kind == SearchKind::exhaustive) {
    return search.budget_s;
  }
  return std::max(kLeastSeconds, kSecondsPerProblem * static_cast<double>(problems));
}

}  // namespace tilesmith::tuner
