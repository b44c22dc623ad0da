// What `bench` prints.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "tuner/bench/summary.hpp"
#include "tuner/cli/json_output.hpp"
#include "tuner/cli/output.hpp"
#include "tuner/cli/table.hpp"

namespace tilesmith::cli {
namespace {

std::string interval_text(const tuner::Estimate& estimate, int decimals) {
  return fmt::format("{:.{}f} to {:.{}f}", estimate.low, decimals, estimate.high, decimals);
}

void print_times(const std::vector<tuner::BenchResult>& results) {
  const bool vendor =
      std::ranges::any_of(results, [](const auto& row) { return row.vendor_us.has_value(); });
  Table table{{"group", "problem", "contender", "match", "strategy", "us", "95% interval",
               "TFLOP/s", "GB/s", "cuBLASLt us", "its first us", "copy us", "copy GB/s", "speed",
               "floor us", "sustained us", "sustained speed", "configuration", "note"}};
  for (const tuner::BenchResult& row : results) {
    const auto [tflops, copy_gbs] = tuner::rate_of(row.problem, row.vendor_us.value_or(0));
    const bool copied = copy_gbs && row.vendor_us;
    const bool is_strategy = row.contender == row.strategy;
    table.push_back({row.group, jit::describe(row.problem), is_strategy ? "" : row.contender,
                     row.match, row.strategy, figure(row.time_us, 2),
                     row.interval_us ? interval_text(*row.interval_us, 2) : "",
                     tflops ? figure(row.tflops, 1) : "", tflops ? "" : figure(row.gbs, 0),
                     vendor && tflops ? figure(row.vendor_us, 2) : "",
                     vendor && tflops ? figure(row.vendor_first_us, 2) : "",
                     copied ? figure(row.vendor_us, 2) : "", copied ? figure(copy_gbs, 0) : "",
                     vendor ? figure(row.speed, 3) : "",
                     row.floor_us ? figure(row.floor_us, 2) : "",
                     row.sustained ? figure(row.sustained->time_us, 2) : "",
                     row.sustained ? figure(row.sustained->speed(), 3) : "",
                     is_strategy ? jit::to_text(row.config) : "", row.note});
  }
  print_table(table, "<<<<<>>>>>>>>>>>><<");
}

/// Each pair once.
void print_differences(const std::vector<tuner::BenchResult>& results) {
  Table table{{"problem", "contender", "against", "speed", "95% interval", "verdict"}};
  std::set<std::array<std::string, 4>> shown;
  for (const tuner::BenchResult& row : results) {
    const std::string problem = jit::describe(row.problem);
    for (const auto& [rival, speed] : row.versus) {
      if (shown.contains({row.group, problem, rival, row.contender})) continue;
      shown.insert({row.group, problem, row.contender, rival});
      const tuner::Difference difference = tuner::difference_of(speed);
      table.push_back(
          {problem, row.contender, rival, figure(speed.median, 3), interval_text(speed, 3),
           std::string(difference == tuner::Difference::noise ? "the difference is noise"
                                                              : name_of(difference))});
    }
  }
  if (table.size() == 1) return;
  fmt::print("\n");
  print_table(table, "<<<>><");
}

void print_groups(const std::vector<tuner::BenchResult>& results) {
  Table table{
      {"group", "contender", "against", "rows measured", "speed (geometric mean)", "slowest row"}};
  bool several_rows = false;
  for (const tuner::GroupSummary& group :
       tuner::without_mirrored_pairs(tuner::summarize_groups(results))) {
    several_rows |= group.rows > 1;
    for (const tuner::GroupSummary::Speed& speed : group.speeds) {
      const auto known = [&](double value) { return speed.measured > 0 ? figure(value, 3) : "-"; };
      table.push_back({group.group, group.contender, group.contender.empty() ? "" : speed.rival,
                       fmt::format("{} of {}", speed.measured, group.rows), known(speed.mean),
                       known(speed.slowest)});
    }
  }
  const auto is_other_row = [&](const auto& row) { return row.group != results[0].group; };
  if (table.size() == 1 || !(several_rows || std::ranges::any_of(results, is_other_row))) return;
  fmt::print("\n");
  print_table(table, "<<<>>>");
}

Json interval_json(const tuner::Estimate& estimate) {
  return Json::array({estimate.low, estimate.high});
}

Json versus_json(const tuner::Versus& versus) {
  return {{"rival", versus.rival},
          {"speed", versus.speed.median},
          {"interval", interval_json(versus.speed)},
          {"verdict", name_of(tuner::difference_of(versus.speed))}};
}

Json sustained_json(const tuner::Sustained& sustained) {
  return {{"time_us", sustained.time_us},
          {"vendor_us", or_null(sustained.vendor_us)},
          {"speed", or_null(sustained.speed())}};
}

Json bench_json(const tuner::BenchResult& result) {
  constexpr std::array kStatuses{"ok", "not_served", "failed"};
  Json json = row_json({result.group, result.problem});
  json["status"] = kStatuses.at(static_cast<std::size_t>(result.status));
  json["note"] = result.note;
  json["contender"] = result.contender;
  json["match"] = result.match;
  json["strategy"] = result.strategy;
  json["config"] = jit::config_to_json(result.config);
  json["config_text"] = jit::to_text(result.config);
  json["time_us"] = or_null(result.time_us);
  json["interval_us"] = result.interval_us ? interval_json(*result.interval_us) : Json();
  json["tflops"] = or_null(result.tflops);
  json["gbs"] = or_null(result.gbs);
  json["yardstick"] =
      tuner::yardstick_name(result.problem) + tuner::yardstick_remark(result.problem);
  json["vendor_us"] = or_null(result.vendor_us);
  json["vendor_first_us"] = or_null(result.vendor_first_us);
  json["speed"] = or_null(result.speed);
  json["floor_us"] = or_null(result.floor_us);
  json["timing"] = name_of(result.timing);
  json["sustained"] = result.sustained ? sustained_json(*result.sustained) : Json();
  json["versus"] = list_of(result.versus, versus_json);
  return json;
}

Json speed_json(const tuner::GroupSummary::Speed& speed) {
  return {{"measured", speed.measured},
          {"speed", speed.measured > 0 ? Json(speed.mean) : Json()},
          {"slowest", speed.measured > 0 ? Json(speed.slowest) : Json()}};
}

Json group_json(const tuner::GroupSummary& group) {
  Json json = speed_json({});
  json["group"] = group.group;
  json["contender"] = group.contender;
  json["rows"] = group.rows;
  json["versus"] = Json::array();
  for (const tuner::GroupSummary::Speed& speed : group.speeds) {
    if (speed.rival == tuner::kVendorName || speed.rival == tuner::kCopyName)
      json.update(speed_json(speed));
    json["versus"].emplace_back(speed_json(speed))["rival"] = speed.rival;
  }
  return json;
}

}  // namespace

void print_text(const std::vector<tuner::BenchResult>& results) {
  print_times(results);
  print_differences(results);
  print_groups(results);
}

void print_json(const std::vector<tuner::BenchResult>& results) {
  emit({{"results", list_of(results, bench_json)},
        {"groups", list_of(tuner::summarize_groups(results), group_json)}});
}

}  // namespace tilesmith::cli
