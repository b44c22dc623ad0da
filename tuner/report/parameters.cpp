#include "tuner/report/parameters.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

namespace tilesmith::report {
namespace {

Column column_of(const std::string& name, const TrialTable& table,
                 const std::vector<Trial>& trials) {
  // Only a file edited by hand has trials that lack a parameter.
  static const jit::Value absent = std::string();
  const auto value_in = [&](std::size_t trial) -> const jit::Value& {
    const auto found = trials[trial].config.find(name);
    return found == trials[trial].config.end() ? absent : found->second;
  };
  std::map<jit::Value, std::size_t> places;
  for (const std::size_t trial : table.trials) places.try_emplace(value_in(trial));

  Column column;
  column.name = name;
  for (auto& [value, place] : places) {
    place = column.values.size();
    column.values.push_back(value);
  }
  for (const std::size_t trial : table.trials) column.chosen.push_back(places.at(value_in(trial)));
  column.explained = explained_share(column.chosen, table.times_us);
  return column;
}

double best_us(const TrialTable& table) {
  double best = std::numeric_limits<double>::infinity();
  for (const double time_us : table.times_us) {
    if (time_us > 0) best = std::min(best, time_us);
  }
  return best;
}

/// TILE_M and TILE_N, or block_x and block_y, in this order.
bool are_two_sides(const std::string& first, const std::string& second) {
  const auto [one, other] = std::ranges::mismatch(first, second);
  if (one == first.end() || other == second.end()) return false;
  const std::string letters{*one, *other};
  return (letters == "MN" || letters == "mn" || letters == "XY" || letters == "xy") &&
         std::equal(one + 1, first.end(), other + 1, second.end());
}

/// 0 unless the values are numbers, and several.
double largest_size(const Column& column) {
  if (column.values.size() < 2) return 0;
  const auto* size = std::get_if<std::int64_t>(&column.values.back());
  return size == nullptr ? 0 : static_cast<double>(*size);
}

}  // namespace

std::vector<TrialTable> tables_of(const std::vector<Trial>& trials) {
  std::map<std::string, TrialTable> by_strategy;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    TrialTable& table = by_strategy[trials[i].strategy];
    table.trials.push_back(i);
    table.times_us.push_back(trials[i].time_us);
  }
  std::vector<TrialTable> tables;
  for (auto& [strategy, table] : by_strategy) {
    table.strategy = strategy;
    std::set<std::string> names;
    for (const std::size_t trial : table.trials) {
      for (const auto& [name, value] : trials[trial].config) names.insert(name);
    }
    for (const std::string& name : names) table.columns.push_back(column_of(name, table, trials));
    std::ranges::stable_sort(table.columns, std::greater(), &Column::explained);
    tables.push_back(std::move(table));
  }
  std::ranges::stable_sort(tables, {}, best_us);
  return tables;
}

double explained_share(const std::vector<std::size_t>& groups,
                       const std::vector<double>& times_us) {
  // Welford's method, so that equal times have no variance at all rather than rounding noise.
  struct Spread {
    double count = 0;
    double mean = 0;
    double squares = 0;

    void add(double value) {
      const double offset = value - mean;
      mean += offset / ++count;
      squares += offset * (value - mean);
    }
  };
  Spread all;
  std::map<std::size_t, Spread> by_group;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (times_us[i] <= 0) continue;
    all.add(std::log(times_us[i]));
    by_group[groups[i]].add(std::log(times_us[i]));
  }
  const double freedom = all.count - static_cast<double>(by_group.size());
  if (by_group.size() < 2 || freedom < 1 || all.squares <= 0) return 0;
  double within = 0;
  for (const auto& [group, spread] : by_group) within += spread.squares;
  return std::max(0.0, 1 - (within / freedom) / (all.squares / (all.count - 1)));
}

std::optional<std::array<std::size_t, 2>> heat_map_axes(const std::vector<Column>& columns) {
  std::optional<std::array<std::size_t, 2>> axes;
  std::vector<std::size_t> varying;
  double largest_area = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].values.size() > 1) varying.push_back(i);
    for (std::size_t j = 0; j < columns.size(); ++j) {
      const double area = largest_size(columns[i]) * largest_size(columns[j]);
      if (area > largest_area && are_two_sides(columns[i].name, columns[j].name)) {
        largest_area = area;
        axes = {i, j};
      }
    }
  }
  if (!axes && !varying.empty()) axes = {varying[0], varying[varying.size() > 1 ? 1 : 0]};
  return axes;
}

}  // namespace tilesmith::report
