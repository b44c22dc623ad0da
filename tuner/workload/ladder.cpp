#include "tuner/workload/ladder.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "cache/choice/distance.hpp"
#include "jit/base/rounding.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::int64_t kFewestRungs = 4;

/// How many of `sizes` are in the run of doublings through m.
std::int64_t run_through(const std::set<std::int64_t>& sizes, std::int64_t m) {
  while (m % 2 == 0 && sizes.contains(m / 2)) m /= 2;
  std::int64_t count = 0;
  for (; sizes.contains(m); m *= 2) ++count;
  return count;
}

}  // namespace

bool may_be_a_rung(const jit::Problem& problem) { return problem.m > 0 && problem.batch == 1; }

jit::Problem resized(jit::Problem problem, Dimension dimension, std::int64_t size) {
  const jit::Problem before = problem;
  problem.*dimension = size;
  problem.a_rows = jit::ceil_div(before.a_rows * problem.m, before.m);
  for (const jit::Operand operand : jit::kOperands) {
    auto& [ld, stride, align] = problem.placement(operand);
    const jit::Extent old = stored_extent(before, operand);
    const auto [rows, cols] = stored_extent(problem, operand);
    if (ld == old.cols || ld < cols) ld = cols;
    if (stride != 0 && (rows != old.rows || cols != old.cols)) stride = rows * ld;
  }
  return problem;
}

std::vector<std::int64_t> sizes_below_double(std::int64_t size) {
  std::vector<std::int64_t> sizes;
  for (std::int64_t part = 1; size >= cache::kLastSparseLength && part < cache::kLengthsPerDoubling;
       ++part) {
    sizes.push_back(size + size * part / cache::kLengthsPerDoubling);
  }
  return sizes;
}

std::vector<WorkloadRow> rungs_between(const std::vector<WorkloadRow>& rows) {
  if (std::ranges::any_of(rows, [](const WorkloadRow& row) { return row.calls != 1; })) return {};
  const auto family_of = [](const jit::Problem& problem) {
    return jit::describe(resized(problem, &jit::Problem::m, 1));
  };
  std::map<std::string, std::set<std::int64_t>> families;
  for (const WorkloadRow& row : rows) {
    if (may_be_a_rung(row.problem)) families[family_of(row.problem)].insert(row.problem.m);
  }

  std::vector<WorkloadRow> between;
  std::set<std::string> filled;
  for (const WorkloadRow& row : rows) {
    if (!may_be_a_rung(row.problem)) continue;
    const std::int64_t m = row.problem.m;
    const std::set<std::int64_t>& sizes = families[family_of(row.problem)];
    const auto next = sizes.upper_bound(m);
    if (next == sizes.end() || *next != 2 * m || run_through(sizes, m) < kFewestRungs ||
        !filled.insert(jit::describe(row.problem)).second) {
      continue;
    }
    for (const std::int64_t size : sizes_below_double(m)) {
      between.push_back({"between", resized(row.problem, &jit::Problem::m, size)});
    }
  }
  return between;
}

}  // namespace tilesmith::tuner
