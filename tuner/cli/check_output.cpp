#include "tuner/cli/check_output.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "tuner/cli/json_output.hpp"
#include "tuner/cli/table.hpp"

namespace tilesmith::cli {
namespace {

constexpr int kLinesOfALog = 30;

void print_removals(const std::vector<jit::Space::Removal>& removals) {
  if (removals.empty()) return;
  Table table{{"removes", "where", "condition"}};
  for (const jit::Space::Removal& removal : removals) {
    table.push_back({std::to_string(removal.combinations), removal.place, removal.condition});
  }
  fmt::print("\n");
  print_table(table, "><<");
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

Json removal_json(const jit::Space::Removal& removal) {
  return {{"condition", removal.condition},
          {"place", removal.place},
          {"combinations", removal.combinations}};
}

Json candidate_json(const tuner::CheckedCandidate& candidate) {
  Json json{{"config", jit::config_to_json(candidate.config)}, {"compiled", candidate.compiled}};
  if (candidate.compiled) {
    json["registers"] = candidate.resources.registers;
    json["spill_bytes"] = candidate.resources.spill_bytes;
    json["stack_bytes"] = candidate.resources.stack_bytes;
    json["warnings"] = candidate.resources.warnings;
  } else {
    json["log"] = candidate.log;
  }
  return json;
}

}  // namespace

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

void print_json(const tuner::CheckReport& report) {
  emit({{"strategy", report.space.strategy->name},
        {"problem", report.problem},
        {"arch", jit::arch_name(report.device.arch)},
        {"configurations", report.space.points.size()},
        {"binaries", report.binaries},
        {"default", jit::config_to_json(report.first)},
        {"removals", list_of(report.space.removals, removal_json)},
        {"refused_launch", or_null(report.refused_launch)},
        {"compiled", report.candidates.size() - report.failed()},
        {"failed", report.failed()},
        {"candidates", list_of(report.candidates, candidate_json)}});
}

void print_text(const tuner::T1Report& report) {
  fmt::print("{}: {} configurations of {} combinations\n", report.name, report.configurations,
             report.combinations);
  print_removals(report.removals);
  for (const std::string& note : report.notes) fmt::print("{}\n", note);
}

void print_json(const tuner::T1Report& report) {
  emit({{"strategy", report.name},
        {"combinations", report.combinations},
        {"configurations", report.configurations},
        {"removals", list_of(report.removals, removal_json)},
        {"notes", report.notes}});
}

}  // namespace tilesmith::cli
