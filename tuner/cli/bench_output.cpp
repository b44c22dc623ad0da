#include "tuner/cli/bench_output.hpp"

#include <fmt/format.h>

#include <array>

#include "tuner/cli/json_output.hpp"
#include "tuner/cli/table.hpp"

namespace tilesmith::cli {
namespace {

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

}  // namespace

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

void print_json(const std::vector<tuner::BenchResult>& results) {
  emit({{"results", list_of(results, bench_json)},
        {"groups", list_of(tuner::group_speeds(results), group_json)}});
}

}  // namespace tilesmith::cli
