#include "tuner/workload/tokens.hpp"

#include <fmt/core.h>

#include <limits>
#include <map>
#include <regex>
#include <set>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"

namespace tilesmith::tuner {
namespace {

using jit::Problem;

std::set<std::int64_t> token_counts(const TokenRange& range, bool between) {
  std::set<std::int64_t> counts{range.first, range.last};
  for (std::int64_t power = 1; power < range.last; power *= 2) {
    counts.insert(power);
    if (between) {
      for (const std::int64_t size : sizes_below_double(power)) counts.insert(size);
    }
  }
  return {counts.find(range.first), counts.upper_bound(range.last)};
}

/// Activations have a row for each token. So m counts the tokens, except in a weight's gradient,
/// which sums over the rows of two activations: A is transposed, B is not, and k counts them.
/// `forward_counts` tells that from a forward product whose input is stored transposed.
Dimension token_dimension(const Problem& problem, const std::set<std::int64_t>& forward_counts) {
  if (problem.experts > 0) return problem.grouped_k ? &Problem::k : &Problem::m;
  const bool is_gradient =
      problem.layout == jit::Layout::tn &&
      (forward_counts.contains(problem.k) || !forward_counts.contains(problem.m));
  return is_gradient ? &Problem::k : &Problem::m;
}

/// A token has a row for each expert that it chooses. A product that gathers its rows shows how
/// many those are, also for the others with its experts and rows.
class RowsPerToken {
 public:
  void learn_from(const Problem& p) {
    if (p.experts > 0 && p.a_rows > 0 && p.m % p.a_rows == 0)
      known_[{p.experts, p.m}] = p.m / p.a_rows;
  }

  [[nodiscard]] std::int64_t of(const Problem& p, Dimension dimension) const {
    const auto found = known_.find({p.experts, p.*dimension});
    return found == known_.end() ? 1 : found->second;
  }

 private:
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> known_;
};

}  // namespace

TokenRange parse_token_range(const std::string& text) {
  constexpr std::size_t kLongestText = 40;
  static const std::regex form(R"(\s*(?:([mnk])=)?(\d{1,10})(?:\s*(?:-|\.\.|:)\s*(\d{1,10}))?\s*)");
  if (std::smatch parts; text.size() <= kLongestText && std::regex_match(text, parts, form)) {
    TokenRange range{std::stoll(parts[2]), std::stoll(parts[parts[3].matched ? 3 : 2])};
    if (parts[1].matched) {
      range.dimension = parts[1] == "m" ? &Problem::m : parts[1] == "n" ? &Problem::n : &Problem::k;
    }
    if (range.first >= 1 && range.first <= range.last &&
        range.last <= std::numeric_limits<std::int32_t>::max()) {
      return range;
    }
  }
  throw jit::InputError(fmt::format(
      "--tokens {:.40}: write the fewest and the most tokens in one call, such as 1-4096", text));
}

std::vector<WorkloadRow> over_token_range(std::vector<WorkloadRow> rows, const TokenRange& range,
                                          bool between) {
  std::set<std::int64_t> forward_counts;
  std::set<std::string> listed;
  std::vector<WorkloadRow> layers;
  RowsPerToken rows_per_token;
  for (WorkloadRow& row : rows) {
    row.calls = 1;
    if (!may_be_a_rung(row.problem)) continue;
    if (row.problem.layout != jit::Layout::tn) forward_counts.insert(row.problem.m);
    listed.insert(jit::describe(row.problem));
    layers.push_back(row);
    rows_per_token.learn_from(row.problem);
  }
  if (layers.empty()) {
    throw jit::InputError(
        "--tokens: no problem has a token count; it takes GEMMs that are no batch");
  }

  const std::set<std::int64_t> wide = token_counts(range, between);
  // The gaps are there for the last wave of tiles, on which k has no bearing.
  const std::set<std::int64_t> deep = token_counts(range, false);
  for (const WorkloadRow& layer : layers) {
    const Dimension dimension = range.dimension != nullptr
                                    ? range.dimension
                                    : token_dimension(layer.problem, forward_counts);
    const std::int64_t each =
        range.dimension != nullptr ? 1 : rows_per_token.of(layer.problem, dimension);
    for (const std::int64_t count : dimension == &Problem::k ? deep : wide) {
      const Problem problem = jit::completed(resized(layer.problem, dimension, count * each));
      if (listed.insert(jit::describe(problem)).second) rows.push_back({layer.group, problem});
    }
    if (rows.size() > limits::kProblems) {
      throw jit::InputError(
          fmt::format("--tokens: more than {} problems; narrow the range", limits::kProblems));
    }
  }
  return rows;
}

}  // namespace tilesmith::tuner
