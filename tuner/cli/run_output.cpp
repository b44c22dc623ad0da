#include "tuner/cli/run_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "tuner/cli/table.hpp"
#include "tuner/workload/served.hpp"

namespace tilesmith::cli {
namespace {

std::string time_text(double time_us) {
  if (time_us < 1e3) return fmt::format("{:.0f} us", time_us);
  return time_us < 1e6 ? fmt::format("{:.1f} ms", time_us / 1e3)
                       : fmt::format("{:.1f} s", time_us / 1e6);
}

std::string outcome_lines(const cublas::Calls& calls) {
  std::string text;
  for (std::size_t i = 1; i < cublas::kOutcomes.size(); ++i) {
    if (calls.by_outcome[i] == 0) continue;
    text += fmt::format("  Passed on {}: {}.\n", calls.by_outcome[i], cublas::kOutcomes[i].meaning);
  }
  return text;
}

std::string check_line(const cublas::Summary& summary) {
  if (summary.calls.checked == 0) return "";
  const auto worst = std::ranges::max_element(summary.problems, {}, [](const auto& one) {
    return one.calls.checked > 0 ? one.calls.difference : -1;
  });
  return fmt::format(
      "  Checked {} against cuBLAS. The largest difference is {:.1e} of the largest element, in "
      "{}.\n",
      counted(summary.calls.checked, "call"), worst->calls.difference,
      jit::describe(worst->problem));
}

/// The problems whose calls lack the invariance that was asked for.
std::string variant_lines(const cublas::Summary& summary) {
  constexpr std::size_t kMostListed = 20;
  if (!summary.invariant) return "";
  std::string text;
  std::size_t count = 0;
  for (const auto& [problem, calls, tuned] : summary.problems) {
    const std::uint64_t passed_on = calls.total() - calls.of(cublas::Outcome::served);
    if (passed_on == 0 || ++count > kMostListed) continue;
    text += fmt::format("    {}: {}\n", jit::describe(problem), counted(passed_on, "call"));
  }
  if (count > kMostListed)
    text += fmt::format("    And {} more, which --summary lists.\n", count - kMostListed);
  const bool all_served = summary.calls.total() == summary.calls.of(cublas::Outcome::served) +
                                                       summary.calls.of(cublas::Outcome::trivial);
  if (all_served) return "";
  return fmt::format("  What was passed on is not invariant{}\n{}", count > 0 ? ":" : ".", text);
}

std::string advice_lines(const std::vector<tuner::WorkloadRow>& rows) {
  constexpr std::size_t kMostListed = 3;
  if (rows.empty()) return "";
  std::string text = fmt::format("  Run with --tune to tune {}. The costliest:\n",
                                 counted(rows.size(), "problem"));
  for (const tuner::WorkloadRow& row : tuner::costliest(rows, kMostListed)) {
    text += fmt::format("    {}: {}, roughly {}\n", jit::describe(row.problem),
                        counted(row.calls, "call"), time_text(tuner::cost_us(row)));
  }
  return text;
}

}  // namespace

std::string summary_text(const cublas::Summary& summary, bool will_tune) {
  const cublas::Calls& calls = summary.calls;
  std::string text = "tilesmith: saw no GEMM call of cuBLAS.\n";
  if (calls.total() > 0) {
    text = fmt::format(
        "tilesmith: served {} of {}{}{}.\n", calls.of(cublas::Outcome::served),
        counted(calls.total(), "cuBLAS call"),
        summary.processes > 1 ? fmt::format(" in {} processes", summary.processes) : "",
        calls.saved_us > 0 ? ", saving about " + time_text(calls.saved_us) + " of GPU time" : "");
  }
  text += outcome_lines(calls) + variant_lines(summary) + check_line(summary);
  if (!summary.warning.empty()) text += fmt::format("  Warning: {}\n", summary.warning);
  return will_tune ? text : text + advice_lines(tuner::untuned_rows(summary));
}

}  // namespace tilesmith::cli
