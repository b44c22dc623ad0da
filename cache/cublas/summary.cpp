#include "cache/cublas/summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cache/runtime/arguments.hpp"
#include "jit/strategy/json.hpp"

namespace tilesmith::cublas {
namespace {

using Json = nlohmann::json;

void add(Calls& calls, const Counts& counts) {
  for (std::size_t i = 0; i < kOutcomes.size(); ++i) calls.by_outcome[i] += counts.calls[i];
}

void add(Calls& calls, const TallyRow& row) {
  add(calls, row.counts);
  const std::uint64_t served = row.counts.calls[static_cast<std::size_t>(Outcome::served)];
  calls.saved_us += static_cast<double>(served) * row.saving_us;
  calls.checked += row.checks;
  calls.difference = std::max<double>(calls.difference, row.difference);
}

Json json_of(const Calls& calls) {
  Json passed_on = Json::object();
  for (std::size_t i = 1; i < kOutcomes.size(); ++i) {
    if (calls.by_outcome[i] > 0) passed_on[std::string(kOutcomes[i].name)] = calls.by_outcome[i];
  }
  // JSON has no infinity, and null means that nothing was checked.
  const double difference = std::isfinite(calls.difference) ? calls.difference : 1e308;
  return {{"calls", calls.total()},
          {"served", calls.of(Outcome::served)},
          {"passed_on", passed_on},
          {"saved_gpu_us", calls.saved_us},
          {"checked", calls.checked},
          {"largest_difference", calls.checked > 0 ? Json(difference) : Json()}};
}

}  // namespace

std::uint64_t Calls::total() const { return std::reduce(by_outcome.begin(), by_outcome.end()); }

Summary summarize(const Tally& tally) {
  Summary summary;
  summary.processes = tally.processes;
  summary.longest_wait_ms = tally.longest_wait_ms;
  summary.invariant = tally.invariant;
  summary.warning = tally.warning();
  add(summary.calls, tally.without_row);

  std::map<std::string, ProblemCalls> by_name;
  for (const TallyRow& row : tally.rows()) {
    if (!row.has_problem) continue;
    const jit::Problem problem = cache::row_major_problem(row.problem);
    ProblemCalls& merged = by_name[jit::describe(problem)];
    merged.problem = problem;
    merged.tuned = merged.tuned || row.tuned;
    add(merged.calls, row);
    add(summary.calls, row);
  }
  for (const auto& [name, merged] : by_name) summary.problems.push_back(merged);
  std::ranges::stable_sort(summary.problems, std::greater{},
                           [](const ProblemCalls& one) { return one.calls.total(); });
  return summary;
}

std::string json_text(const Summary& summary) {
  Json json = json_of(summary.calls);
  json["processes"] = summary.processes;
  json["longest_wait_ms"] = summary.longest_wait_ms;
  json["invariant"] = summary.invariant;
  json["warning"] = summary.warning;
  json["problems"] = Json::array();
  for (const ProblemCalls& one : summary.problems) {
    Json row = json_of(one.calls);
    row["problem"] = one.problem;
    row["wants_tuning"] = one.wants_tuning();
    json["problems"].push_back(std::move(row));
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tilesmith::cublas
