#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "jit/json.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/figures.hpp"

namespace tilesmith::cli {
namespace {

using Json = nlohmann::json;

void emit(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename Item, typename Convert>
Json list_of(const std::vector<Item>& items, const Convert& convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json row_json(const tuner::WorkloadRow& row) {
  Json json = row.problem;
  json["group"] = row.group;
  return json;
}

Json timed_json(const tuner::Timed& timed) {
  return {{"strategy", timed.strategy},
          {"config", jit::config_to_json(timed.config)},
          {"time_us", timed.time_us}};
}

Json failure_json(const tuner::TrialRecord& trial) {
  return {{"strategy", trial.strategy->name},
          {"config", jit::config_to_json(trial.config)},
          {"outcome", name_of(trial.outcome)},
          {"cause", trial.cause}};
}

Json tune_json(const tuner::TuneResult& result, const tuner::TuneReport& report) {
  constexpr std::array kStatuses{"tuned", "current", "not_served", "failed", "interrupted"};
  Json json = report.kernel.empty() ? row_json(result.row) : Json{{"kernel", report.kernel}};
  json["status"] = kStatuses.at(static_cast<std::size_t>(result.status));
  json["replay"] = report.replay;
  json["strategy"] = json["time_us"] = json["tflops"] = nullptr;
  json["config"] = Json::object();
  if (result.best) {
    json.update(timed_json(*result.best));
    if (report.kernel.empty())
      json["tflops"] = tuner::tflops(result.row.problem, result.best->time_us);
  }
  if (result.kept) json["kept"] = timed_json(*result.kept);
  if (result.optimum_us) json["optimum_us"] = *result.optimum_us;
  json["general"] = result.general;
  json["runners_up"] = list_of(result.runners_up, timed_json);
  json["evaluations"] = result.tally.evaluations;
  json["resumed"] = result.tally.resumed;
  for (const tuner::Outcome outcome : tuner::kOutcomes) {
    json["trials"][std::string(name_of(outcome))] = result.tally.count(outcome);
  }
  json["failures"] = list_of(result.tally.failures, failure_json);
  json["notes"] = result.notes;
  return json;
}

Json bench_json(const tuner::BenchResult& result) {
  constexpr std::array kStatuses{"ok", "not_served", "failed"};
  Json json = row_json({result.group, result.problem});
  json["status"] = kStatuses.at(static_cast<std::size_t>(result.status));
  json["note"] = result.note;
  json["match"] = result.match;
  json["strategy"] = result.strategy;
  json["config_text"] = result.config;
  json["time_us"] = or_null(result.time_us);
  json["tflops"] = or_null(result.tflops);
  json["vendor_us"] = or_null(result.vendor_us);
  json["vendor_first_us"] = or_null(result.vendor_first_us);
  json["speed"] = or_null(result.speed);
  return json;
}

Json group_json(const tuner::GroupSpeed& group) {
  return {{"group", group.group},
          {"rows", group.rows},
          {"measured", group.measured},
          {"speed", group.measured > 0 ? Json(group.speed) : Json()},
          {"slowest", group.measured > 0 ? Json(group.slowest) : Json()}};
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

Json entry_json(const cache::Entry& entry) {
  Json json = entry.problem;
  json.update(timed_json({entry.kernel.strategy->name, entry.kernel.config, entry.time_us}));
  json["tflops"] = tuner::tflops(entry.problem, entry.time_us);
  json["device"] = entry.device;
  json["general"] = entry.general;
  json["imported"] = !entry.kernel.image;
  json["partial"] = entry.kernel.image && entry.searched.empty();
  json["runners_up"] = list_of(entry.runners_up, timed_json);
  return json;
}

Json finding_json(const tuner::Finding& finding) {
  return {{"name", finding.name},
          {"ok", finding.ok},
          {"detail", finding.detail},
          {"advice", finding.advice}};
}

}  // namespace

void print_json(const tuner::TuneReport& report) {
  const auto convert = [&](const auto& result) { return tune_json(result, report); };
  emit({{"replay", report.replay},
        {"device", report.device},
        {"results", list_of(report.results, convert)},
        {"evaluations", report.trials},
        {"binaries_compiled", report.binaries_compiled},
        {"elapsed_s", report.elapsed_s},
        {"gpu_busy_s", report.gpu_busy_s}});
}

void print_json(const Answer& answer) {
  const cache::Choice& choice = answer.choice;
  emit({{"problem", answer.problem},
        {"arch", jit::arch_name(answer.device.arch)},
        {"match", name_of(choice.match)},
        {"shipped", choice.shipped},
        {"strategy", choice.kernel.strategy->name},
        {"config", jit::config_to_json(choice.kernel.config)},
        {"tuned_for", or_null(choice.tuned_for)},
        {"time_us", choice.tuned_for ? Json(choice.time_us) : Json()}});
}

void print_json(const std::vector<tuner::BenchResult>& results) {
  emit({{"results", list_of(results, bench_json)},
        {"groups", list_of(tuner::group_speeds(results), group_json)}});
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

void print_json(const std::vector<tuner::WorkloadRow>& rows) {
  emit(Json::object({{"problems", list_of(rows, row_json)}}));
}

void print_json(const std::vector<cache::Entry>& entries) {
  emit(Json::object({{"entries", list_of(entries, entry_json)}}));
}

void print_json(const std::vector<tuner::Finding>& findings) {
  emit(Json::object({{"checks", list_of(findings, finding_json)}}));
}

void print_json(const tuner::T1Report& report) {
  emit({{"strategy", report.name},
        {"combinations", report.combinations},
        {"configurations", report.configurations},
        {"removals", list_of(report.removals, removal_json)},
        {"notes", report.notes}});
}

void print_json(const tuner::ImportReport& report) {
  emit({{"winners", report.winners}, {"problems", report.problems}, {"tuned", report.tuned}});
}

void print_json(const tuner::PruneReport& report) {
  emit({{"trials", report.trials},
        {"binaries", report.binaries},
        {"imports", report.imports},
        {"freed_bytes", report.freed_bytes}});
}

}  // namespace tilesmith::cli
