#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "tuner/cli/output.hpp"
#include "tuner/cli/table.hpp"
#include "tuner/figures.hpp"

namespace tilesmith::cli {
namespace {

constexpr int kFailuresShown = 10;  // Of each outcome.
constexpr int kLinesOfACause = 4;
constexpr int kLinesOfALog = 30;

std::string figure(const std::optional<double>& value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

void print_indented(const std::string& text, int most_lines) {
  std::istringstream lines(text);
  for (std::string line; most_lines > 0 && std::getline(lines, line);) {
    if (line.empty()) continue;
    fmt::print("      {}\n", line);
    --most_lines;
  }
}

std::string headline(const jit::Problem& problem, const tuner::Timed& timed) {
  if (problem == jit::Problem()) return fmt::format("{:.2f} us", timed.time_us);
  return fmt::format("{}, {:.2f} us, {:.1f} TFLOP/s", timed.strategy, timed.time_us,
                     tuner::tflops(problem, timed.time_us));
}

void print_tally(const tuner::Tally& tally) {
  if (tally.evaluations + tally.resumed == 0) return;
  std::string line = fmt::format("  trials: {}", tally.evaluations);
  for (const tuner::Outcome outcome : tuner::kOutcomes) {
    if (tally.count(outcome) > 0)
      line += fmt::format(", {} {}", name_of(outcome), tally.count(outcome));
  }
  if (tally.resumed > 0) line += fmt::format("; from earlier runs: {}", tally.resumed);
  fmt::print("{}\n", line);

  std::map<tuner::Outcome, int> shown;
  for (const tuner::TrialRecord& trial : tally.failures) {
    if (shown[trial.outcome]++ >= kFailuresShown) continue;
    fmt::print("    {}: {} {}\n", name_of(trial.outcome), trial.strategy->name,
               jit::to_text(trial.config));
    print_indented(trial.cause, kLinesOfACause);
  }
}

void print_result(const tuner::TuneResult& result, const std::string& kernel) {
  constexpr std::array kStatuses{"", "nothing to do", "no strategy serves it", "failed",
                                 "interrupted"};
  const jit::Problem& problem = result.row.problem;
  std::string summary = kStatuses.at(static_cast<std::size_t>(result.status));
  if (result.best) {
    summary = headline(problem, *result.best) + (summary.empty() ? "" : " (" + summary + ")");
  }
  fmt::print("{}: {}\n", kernel.empty() ? jit::describe(problem) : kernel, summary);
  if (result.best) fmt::print("  {}\n", jit::to_text(result.best->config));
  if (result.kept)
    fmt::print("  the cache keeps its winner: {}\n", headline(problem, *result.kept));
  if (result.best && result.optimum_us) {
    fmt::print("  {:.3f} of the best recorded speed\n", *result.optimum_us / result.best->time_us);
  }
  for (const std::string& note : result.notes) fmt::print("  {}\n", note);
  print_tally(result.tally);
}

void print_removals(const std::vector<jit::Space::Removal>& removals) {
  if (removals.empty()) return;
  Table table{{"removes", "where", "condition"}};
  for (const jit::Space::Removal& removal : removals) {
    table.push_back({std::to_string(removal.combinations), removal.place, removal.condition});
  }
  fmt::print("\n");
  print_table(table, "><<");
}

std::string serves(const cache::Entry& entry) {
  if (!entry.kernel.image) return "nothing yet (imported)";
  return fmt::format("{}{}", entry.general ? "neighbours too" : "this problem alone",
                     entry.searched.empty() ? " (partial search)" : "");
}

void print_candidates(const tuner::CheckReport& report) {
  Table table{{"registers", "spill bytes", "stack bytes", "warnings", "configuration"}};
  std::map<std::string, const jit::Configuration*> first_with_warning;
  for (const tuner::CheckedCandidate& candidate : report.candidates) {
    if (!candidate.compiled) continue;
    const tuner::Resources& used = candidate.resources;
    table.push_back({std::to_string(used.registers), std::to_string(used.spill_bytes),
                     std::to_string(used.stack_bytes),
                     used.warnings.empty() ? "" : std::to_string(used.warnings.size()),
                     jit::to_text(candidate.config)});
    for (const std::string& warning : used.warnings)
      first_with_warning.emplace(warning, &candidate.config);
  }
  fmt::print("\n");
  if (table.size() > 1) print_table(table, ">>>><");
  for (const auto& [warning, config] : first_with_warning) {
    fmt::print("{}\n      first with {}\n", warning, jit::to_text(*config));
  }
  std::set<std::string> logs;
  for (const tuner::CheckedCandidate& candidate : report.candidates) {
    if (candidate.compiled) continue;
    fmt::print("failed: {}\n", jit::to_text(candidate.config));
    print_indented(logs.insert(candidate.log).second ? candidate.log : "as above", kLinesOfALog);
  }
  fmt::print("{} compiled, {} failed\n", report.candidates.size() - report.failed(),
             report.failed());
}

}  // namespace

void print_text(const tuner::TuneReport& report) {
  if (report.replay) {
    const jit::Device& device = report.device;
    fmt::print("Replay of times recorded on {}{}: nothing is measured or stored.\n",
               device.name.empty() ? "an unnamed GPU" : device.name,
               device.arch > 0 ? " (" + jit::arch_name(device.arch) + ")" : "");
  }
  for (const tuner::TuneResult& result : report.results) print_result(result, report.kernel);
}

void print_text(const Answer& answer) {
  const cache::Choice& choice = answer.choice;
  Table table{
      {"problem", jit::describe(answer.problem) + " on " + jit::arch_name(answer.device.arch)},
      {"match", fmt::format("{}{}", name_of(choice.match), choice.shipped ? " (shipped)" : "")},
      {"strategy", choice.kernel.strategy->name},
      {"config", jit::to_text(choice.kernel.config)}};
  if (choice.tuned_for) {
    table.push_back({"tuned for", fmt::format("{}: {:.2f} us", jit::describe(*choice.tuned_for),
                                              choice.time_us)});
  }
  print_table(table, "<<");
}

void print_text(const std::vector<tuner::BenchResult>& results) {
  Table table{{"group", "problem", "match", "strategy", "us", "TFLOP/s", "cuBLASLt us",
               "its first us", "speed", "note"}};
  for (const tuner::BenchResult& row : results) {
    table.push_back({row.group, jit::describe(row.problem), row.match, row.strategy,
                     figure(row.time_us, 2), figure(row.tflops, 1), figure(row.vendor_us, 2),
                     figure(row.vendor_first_us, 2), figure(row.speed, 3), row.note});
  }
  print_table(table, "<<<<>>>>><");

  Table groups{{"group", "rows measured", "speed (geometric mean)", "slowest row"}};
  for (const tuner::GroupSpeed& group : tuner::group_speeds(results)) {
    groups.push_back({group.group, fmt::format("{} of {}", group.measured, group.rows),
                      group.measured > 0 ? figure(group.speed, 3) : "-",
                      group.measured > 0 ? figure(group.slowest, 3) : "-"});
  }
  if (results.size() > 1) {
    fmt::print("\n");
    print_table(groups, "<>>>");
  }
}

void print_text(const tuner::CheckReport& report) {
  fmt::print("{} on {}, for {}\n{} configurations in {} binaries\ndefault: {}\n",
             report.space.strategy->name, jit::arch_name(report.device.arch),
             jit::describe(report.problem), report.space.points.size(), report.binaries,
             jit::to_text(report.first));
  print_removals(report.space.removals);
  if (report.refused_launch) {
    fmt::print("\nA launch would be refused; a constraint can rule it out:\n{}\n",
               *report.refused_launch);
  }
  if (!report.candidates.empty()) print_candidates(report);
}

void print_text(const std::vector<tuner::WorkloadRow>& rows) {
  Table table{{"group", "problem"}};
  for (const auto& row : rows) table.push_back({row.group, jit::describe(row.problem)});
  print_table(table, "<<");
}

void print_text(const std::vector<cache::Entry>& entries) {
  Table table{{"arch", "GPU", "problem", "strategy", "us", "TFLOP/s", "serves"}};
  for (const cache::Entry& entry : entries) {
    table.push_back({jit::arch_name(entry.device.arch), entry.device.name,
                     jit::describe(entry.problem), entry.kernel.strategy->name,
                     figure(entry.time_us, 2),
                     figure(tuner::tflops(entry.problem, entry.time_us), 1), serves(entry)});
  }
  if (!entries.empty()) print_table(table, "<<<<>><");
}

void print_text(const std::vector<tuner::Finding>& findings) {
  Table table;
  for (const tuner::Finding& finding : findings) {
    const char* verdict = finding.gpu_only ? "missing" : "FAILED";
    table.push_back({finding.name, finding.ok ? "ok" : verdict, finding.detail});
    if (!finding.ok) table.push_back({"", "", finding.advice});
  }
  print_table(table, "<<<");
}

void print_text(const tuner::T1Report& report) {
  fmt::print("{}: {} configurations of {} combinations\n", report.name, report.configurations,
             report.combinations);
  print_removals(report.removals);
  for (const std::string& note : report.notes) fmt::print("{}\n", note);
}

void print_text(const tuner::ImportReport& report) {
  fmt::print(
      "Imported {} winners for {} problems. They serve once `tilesmith tune` has verified them.\n",
      report.winners, report.problems);
  if (report.tuned > 0) {
    fmt::print("{} of the problems are tuned here already, and need `tune --force`.\n",
               report.tuned);
  }
}

void print_text(const tuner::PruneReport& report) {
  fmt::print("Dropped {} trials, {} binaries and {} imports, freeing {:.1f} MB.\n", report.trials,
             report.binaries, report.imports, static_cast<double>(report.freed_bytes) / 1e6);
}

}  // namespace tilesmith::cli
