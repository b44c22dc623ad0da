// Which of a strategy's parameters matter on one problem.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "tuner/report/study.hpp"

namespace tilesmith::report {

struct Column {
  std::string name;
  std::vector<jit::Value> values;   ///< Those that were tried, ascending.
  std::vector<std::size_t> chosen;  ///< For each row, an index into `values`.
  double explained = 0;             ///< See `explained_share`.
};

/// One strategy's trials, one a row.
struct TrialTable {
  std::string strategy;
  std::vector<std::size_t> trials;  ///< Each row's index in the problem's trials.
  std::vector<double> times_us;     ///< 0 for a failure.
  std::vector<Column> columns;      ///< What explains most comes first.
};

/// The strategy with the fastest trial comes first.
std::vector<TrialTable> tables_of(const std::vector<Trial>& trials);

/// The share, from 0 to 1, of the variance of log time that lies between the groups, less what
/// chance gives so many groups (epsilon squared). Failures are left out.
double explained_share(const std::vector<std::size_t>& groups, const std::vector<double>& times_us);

/// The columns for a heat map's rows and columns. Tile sizes are recognised as the largest pair of
/// numbers whose names differ only in M and N, or X and Y. Without one, the first two that vary,
/// or the only one twice.
std::optional<std::array<std::size_t, 2>> heat_map_axes(const std::vector<Column>& columns);

}  // namespace tilesmith::report
