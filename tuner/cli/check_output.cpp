// What `check` prints.
#include <fmt/format.h>

#include <map>
#include <set>

#include "tuner/cli/json_output.hpp"
#include "tuner/cli/output.hpp"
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
  print_safely("\n");
  print_table(table, "><<");
}

std::string shared_memory_of(const tuner::Footprint& block) {
  return fmt::format("{} + {}", block.static_shared_bytes, block.dynamic_shared_bytes);
}

/// A line for each launch step, the first with what is known of the binary as a whole.
void add_rows(Table& table, const tuner::CheckedCandidate& candidate) {
  const tuner::Resources& used = candidate.resources;
  const std::size_t first = table.size();
  for (const auto& [kernel, block, occupancy] : candidate.steps) {
    table.push_back({candidate.steps.size() > 1 ? kernel : "", std::to_string(block.threads),
                     std::to_string(block.registers), shared_memory_of(block),
                     std::to_string(occupancy.blocks_per_sm),
                     fmt::format("{:.0f}%", 100 * occupancy.warp_share), occupancy.limit});
  }
  if (candidate.steps.empty())
    table.push_back({"", "", std::to_string(used.registers), "", "", "", ""});
  table[first].insert(table[first].end(),
                      {std::to_string(used.spill_bytes), std::to_string(used.stack_bytes),
                       used.warnings.empty() ? "" : std::to_string(used.warnings.size()),
                       jit::to_text(candidate.config)});
}

void print_candidates(const tuner::CheckReport& report) {
  Table table{{"kernel", "threads", "registers", "shared bytes", "blocks/SM", "occupancy",
               "limited by", "spill bytes", "stack bytes", "warnings", "configuration"}};
  std::map<std::string, const jit::Configuration*> first_with_warning;
  for (const tuner::CheckedCandidate& candidate : report.candidates) {
    if (candidate.compiled && !candidate.refusal) add_rows(table, candidate);
    for (const std::string& warning : candidate.resources.warnings)
      first_with_warning.emplace(warning, &candidate.config);
  }
  print_safely("\n");
  if (table.size() > 1) print_table(table, "<>>>>><>>><");
  for (const auto& [warning, config] : first_with_warning) {
    print_safely("{}\n      first with {}\n", warning, jit::to_text(*config));
  }
  std::set<std::string> causes;
  for (const tuner::CheckedCandidate& candidate : report.candidates) {
    if (candidate.compiled && !candidate.refusal) continue;
    const std::string cause = candidate.refusal.value_or(candidate.log);
    print_safely("{}: {}\n", candidate.compiled ? "cannot be launched" : "failed",
                 jit::to_text(candidate.config));
    print_indented(causes.insert(cause).second ? cause : "as above", kLinesOfALog);
  }
  print_safely("{} compiled, {} failed\n", report.compiled(), report.failed());
}

Json removal_json(const jit::Space::Removal& removal) {
  return {{"condition", removal.condition},
          {"place", removal.place},
          {"combinations", removal.combinations}};
}

Json step_json(const tuner::CheckedStep& step) {
  return {{"kernel", step.kernel},
          {"threads", step.footprint.threads},
          {"registers", step.footprint.registers},
          {"static_shared_bytes", step.footprint.static_shared_bytes},
          {"dynamic_shared_bytes", step.footprint.dynamic_shared_bytes},
          {"blocks_per_sm", step.occupancy.blocks_per_sm},
          {"occupancy", step.occupancy.warp_share},
          {"limited_by", step.occupancy.limit}};
}

Json candidate_json(const tuner::CheckedCandidate& candidate) {
  Json json{{"config", jit::config_to_json(candidate.config)}, {"compiled", candidate.compiled}};
  if (candidate.compiled) {
    json["registers"] = candidate.resources.registers;
    json["spill_bytes"] = candidate.resources.spill_bytes;
    json["stack_bytes"] = candidate.resources.stack_bytes;
    json["warnings"] = candidate.resources.warnings;
    json["steps"] = list_of(candidate.steps, step_json);
    json["refusal"] = or_null(candidate.refusal);
  } else {
    json["log"] = candidate.log;
  }
  return json;
}

}  // namespace

void print_text(const tuner::CheckReport& report) {
  print_safely("{} on {}, for {}\n{} in {}, of {}\ndefault: {}\n", report.space.strategy->name,
               jit::arch_name(report.device.arch), jit::describe(report.problem),
               counted(report.space.points.size(), "configuration"),
               counted(report.binaries, "binary"),
               counted(report.space.combinations, "combination"), jit::to_text(report.first));
  print_removals(report.space.removals);
  if (report.refused_launch) {
    print_safely("\nA launch would be refused; a constraint can rule it out:\n{}\n",
                 *report.refused_launch);
  }
  if (report.candidates.empty()) {
    print_safely("\nNothing was compiled; --compile N checks the source against the launch.\n");
  } else {
    print_candidates(report);
  }
}

void print_json(const tuner::CheckReport& report) {
  emit({{"strategy", report.space.strategy->name},
        {"problem", report.problem},
        {"arch", jit::arch_name(report.device.arch)},
        {"combinations", report.space.combinations},
        {"configurations", report.space.points.size()},
        {"binaries", report.binaries},
        {"default", jit::config_to_json(report.first)},
        {"removals", list_of(report.space.removals, removal_json)},
        {"refused_launch", or_null(report.refused_launch)},
        {"compiled", report.compiled()},
        {"failed", report.failed()},
        {"candidates", list_of(report.candidates, candidate_json)}});
}

void print_text(const tuner::T1Report& report) {
  print_safely("{}: {} of {}\n", report.name, counted(report.configurations, "configuration"),
               counted(report.combinations, "combination"));
  print_removals(report.removals);
  for (const std::string& note : report.notes) print_safely("{}\n", note);
}

void print_json(const tuner::T1Report& report) {
  emit({{"strategy", report.name},
        {"combinations", report.combinations},
        {"configurations", report.configurations},
        {"removals", list_of(report.removals, removal_json)},
        {"notes", report.notes}});
}

}  // namespace tilesmith::cli
