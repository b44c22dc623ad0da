#include "tuner/report/page_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "tuner/report/failures.hpp"
#include "tuner/report/parameters.hpp"
#include "tuner/report/progress.hpp"
#include "tuner/report/speeds.hpp"
#include "tuner/trials/figures.hpp"

namespace tilesmith::report {
namespace {

using Json = nlohmann::json;

// These bound the page's size: 50,000 compiler logs would be 200 MB.
constexpr std::size_t kMostFailureGroups = 100;
constexpr std::size_t kMostExamples = 500;  ///< Shared equally by the groups.
constexpr std::size_t kLongestCause = 4000;

std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Six digits are more than any timing has, and a third of a double's text.
double rounded(double value) { return std::stod(fmt::format("{:.6g}", value)); }

Json or_null(double value) { return value > 0 ? Json(value) : Json(); }

template <typename T>
std::span<const T> first(std::size_t most, const std::vector<T>& items) {
  return {items.data(), std::min(most, items.size())};
}

Json search_json(const TrialTable& table, const Progress& progress) {
  Json json{{"strategy", table.strategy}, {"parameters", Json::array()}, {"at", Json::array()}};
  for (std::size_t row = 0; row < table.trials.size(); ++row) {
    json["time_us"].push_back(rounded(table.times_us[row]));
    if (!progress.trial_at.empty()) {
      json["at"].push_back(rounded(progress.trial_at[table.trials[row]]));
    }
  }
  for (const Column& column : table.columns) {
    Json values = Json::array();
    for (const jit::Value& value : column.values) values.push_back(jit::to_text(value));
    json["parameters"].push_back({{"name", column.name},
                                  {"values", std::move(values)},
                                  {"chosen", column.chosen},
                                  {"explained", column.explained}});
  }
  if (const auto axes = heat_map_axes(table.columns)) json["axes"] = *axes;
  return json;
}

Json progress_json(const Progress& progress) {
  constexpr std::array kAxes{"seconds", "trials", "random_trials"};
  Json best = Json::array();
  for (const Progress::Step& step : progress.best) {
    best.push_back({{"at", rounded(step.at)}, {"time_us", rounded(step.time_us)}});
  }
  return {{"axis", kAxes.at(static_cast<std::size_t>(progress.axis))},
          {"best", std::move(best)},
          {"end", progress.end}};
}

Json problem_json(const ProblemStudy& study) {
  const Progress progress = progress_of(study);
  Json json{{"name", study.name},
            {"trials", study.trials.size()},
            {"raced", study.winner.has_value()},
            {"speed", or_null(speed_of(study))},
            {"progress", progress_json(progress)},
            {"searches", Json::array()}};
  for (const TrialTable& table : tables_of(study.trials)) {
    json["searches"].push_back(search_json(table, progress));
  }
  const std::optional<Winner> best = best_of(study);
  if (!best) return json;
  json["strategy"] = best->strategy;
  json["config"] = jit::to_text(best->config);
  json["time_us"] = best->time_us;
  json["vendor_us"] = or_null(best->vendor_us);
  json["warning"] = tuner::disturbance_warning(best->conditions);
  if (!study.problem) return json;
  if (const auto gbs = tuner::rate_of(*study.problem, best->time_us).gbs) {
    json["gbs"] = *gbs;
  } else {
    json["dtype"] = name_of(study.problem->dtype);
    json["intensity"] = arithmetic_intensity(*study.problem);
    json["tflops"] = tuner::tflops(*study.problem, best->time_us);
    json["vendor_remark"] = tuner::yardstick_remark(*study.problem);
    json["vendor_tflops"] = tuner::tflops(*study.problem, best->vendor_us);
  }
  return json;
}

Json failure_json(const FailureGroup& group, std::size_t examples) {
  const Trial& sample = *group.members.front().trial;
  Json json{{"strategy", sample.strategy},
            {"outcome", name_of(sample.outcome)},
            {"headline", headline(sample.cause)},
            {"count", group.members.size()}};
  for (const auto& [problem, trial] : first(examples, group.members)) {
    json["examples"].push_back({{"problem", problem->name},
                                {"config", jit::to_text(trial->config)},
                                {"cause", trial->cause.substr(0, kLongestCause)}});
  }
  return json;
}

Json gpu_summary(const GpuStudy& gpu) {
  const Totals totals = totals_of(gpu);
  return {{"name", gpu.device.name},
          {"arch", gpu.device.arch > 0 ? Json(jit::arch_name(gpu.device.arch)) : Json()},
          {"problems", gpu.problems.size()},
          {"trials", totals.trials},
          {"failed", totals.failed},
          {"stale", gpu.stale_trials},
          {"compared", totals.compared},
          {"speed", or_null(totals.speed)},
          {"median_speed", or_null(totals.median_speed)},
          {"slowest", or_null(totals.slowest)},
          {"fastest", or_null(totals.fastest)},
          {"tuning_s", or_null(tuning_time_s(gpu))}};
}

Json gpu_json(const GpuStudy& gpu) {
  Json json = gpu_summary(gpu);
  json["sm_count"] = gpu.device.sm_count;
  json["bandwidth_gbs"] = gpu.device.memory_bandwidth_gbs;
  json["problems"] = json["roofs"] = json["failures"] = Json::array();
  for (const ProblemStudy& problem : gpu.problems) {
    json["problems"].push_back(problem_json(problem));
  }
  for (const Roof& roof : measured_roofs(gpu)) {
    json["roofs"].push_back({{"dtype", name_of(roof.dtype)}, {"tflops", roof.tflops}});
  }
  const std::vector<FailureGroup> groups = failure_groups(gpu);
  const std::span<const FailureGroup> listed = first(kMostFailureGroups, groups);
  for (const FailureGroup& group : listed) {
    json["failures"].push_back(failure_json(group, kMostExamples / listed.size()));
  }
  return json;
}

}  // namespace

std::string page_data(const Study& study) {
  Json json{{"source", study.source}, {"recording", study.recording}};
  for (const GpuStudy& gpu : study.gpus) json["gpus"].push_back(gpu_json(gpu));
  return text_of(json, -1);
}

std::string summary_json(const Study& study, const std::filesystem::path& page) {
  Json json{{"output", page.string()}, {"recording", study.recording}};
  for (const GpuStudy& gpu : study.gpus) json["gpus"].push_back(gpu_summary(gpu));
  return text_of(json, 2);
}

}  // namespace tilesmith::report
