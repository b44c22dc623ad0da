#include "tuner/trials/routing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

namespace tilesmith::tuner {
namespace {

using Values = std::vector<std::int32_t>;

constexpr double kPopularitySigma = 0.5;
/// Gathered rows without experts come in the order that so many would give them.
constexpr std::int64_t kFewExperts = 8;

/// The standard's distributions may differ between libraries; its engines may not.
class Random {
 public:
  /// Above 0 and below 1.
  double uniform() { return (static_cast<double>(engine_() >> 12) + 0.5) * 0x1p-52; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  std::int32_t between(std::int64_t least, std::int64_t most) {
    return static_cast<std::int32_t>(least + engine_() % (most - least + 1));
  }

 private:
  std::mt19937_64 engine_{1};
};

std::int64_t divided_size(const jit::Problem& problem) {
  return problem.grouped_k ? problem.k : problem.m;
}

/// The first `count` choices of experts, token after token. The top few by popularity plus Gumbel
/// noise are distributed exactly as draws without replacement by the weights exp(popularity), and
/// those need no number for each pair of a token and an expert.
Values choices_of(std::int64_t experts, std::int64_t count) {
  const std::int64_t top = experts >= 32 ? 8 : std::min<std::int64_t>(experts, 2);
  Random random;
  std::vector<double> summed_weights(experts);
  double total = 0;
  for (double& sum : summed_weights) sum = total += std::exp(kPopularitySigma * random.normal());

  Values choices;
  while (std::ssize(choices) < count) {
    const auto expert = static_cast<std::int32_t>(
        std::ranges::lower_bound(summed_weights, total * random.uniform()) -
        summed_weights.begin());
    const auto of_token = choices.end() - std::ssize(choices) % top;
    if (std::find(of_token, choices.end(), expert) == choices.end()) choices.push_back(expert);
  }
  return choices;
}

RoutingValues usual_values(const jit::Problem& problem) {
  const std::int64_t experts = problem.experts > 0 ? problem.experts : kFewExperts;
  const Values choices = choices_of(experts, divided_size(problem));
  Values counts(experts), next_rows(experts);
  for (const std::int32_t expert : choices) ++counts[expert];
  std::exclusive_scan(counts.begin(), counts.end(), next_rows.begin(), 0);

  RoutingValues values;
  if (problem.a_rows > 0) values.indices.resize(problem.m);
  for (std::int64_t i = 0; i < std::ssize(choices); ++i) {
    const std::int32_t row = next_rows[choices[i]]++;
    // The token's own row, where A has one for each token.
    if (problem.a_rows > 0)
      values.indices[row] = static_cast<std::int32_t>(i * problem.a_rows / problem.m);
  }
  if (problem.experts > 0) values.offsets = next_rows;
  return values;
}

Values unruly_offsets(std::int64_t experts, std::int64_t size, Random& random) {
  const std::int64_t last_end = size < 2 ? size : size - std::max<std::int64_t>(size / 8, 1);
  Values offsets(experts);
  for (std::int32_t& offset : offsets) offset = random.between(0, last_end);
  std::ranges::sort(offsets);
  for (std::int64_t i = 0; i < experts; ++i) {
    if (i % 8 == 0) offsets[i] = i % 16 == 0 ? -3 : INT32_MIN;
    if (i % 8 == 2)
      offsets[i] = static_cast<std::int32_t>(std::min<std::int64_t>(offsets[i - 1] + 1, last_end));
    if (i % 8 == 3) offsets[i] = offsets[i - 1] / 2;
    if (i % 8 == 5) offsets[i] = offsets[i - 1];
  }
  // Of four or more, not even the last offset is the last end.
  offsets.back() = static_cast<std::int32_t>(last_end / 2);
  offsets[experts - (experts < 4 ? 1 : 2)] = static_cast<std::int32_t>(last_end);
  return offsets;
}

Values extreme_offsets(Routing routing, std::int64_t experts, std::int64_t size, Random& random) {
  if (routing == Routing::unruly) return unruly_offsets(experts, size, random);
  Values offsets(experts);
  for (std::int64_t i = 0; i < experts; ++i) {
    std::int64_t end = 0;
    if (routing == Routing::all_on_first || (routing == Routing::all_on_last && i == experts - 1))
      end = size;
    if (routing == Routing::one_each) end = std::min(i + 1, size);
    if (routing == Routing::overshooting && i >= experts / 2)
      end = std::array<std::int64_t, 3>{size + 5, INT32_MAX, size / 2}.at((i - experts / 2) % 3);
    offsets[i] = static_cast<std::int32_t>(std::min<std::int64_t>(end, INT32_MAX));
  }
  return offsets;
}

void add_extreme_indices(RoutingValues& values, const jit::Problem& problem, Routing routing,
                         Random& random) {
  const std::int64_t rows = problem.a_rows;
  const bool unruly = routing == Routing::unruly;
  // A kernel that clamps an index, and then multiplies by zero, meets NaN.
  const int spared = unruly && rows > 2 ? 1 : 0;
  if (spared > 0) values.spoiled = {{0, 1}, {rows - 1, rows}};
  const std::array<std::int32_t, 4> outside{-1, static_cast<std::int32_t>(rows), INT32_MAX,
                                            INT32_MIN};
  for (std::int64_t i = 0; i < problem.m; ++i) {
    values.indices.push_back(unruly && i % 5 == 1 ? outside.at(i / 5 % outside.size())
                                                  : random.between(spared, rows - 1 - spared));
  }
}

void spoil_shares(RoutingValues& values, const jit::Problem& problem, Routing routing) {
  std::vector<Share> shares = shares_of(problem, values.offsets);
  // The first such row keeps its numbers: a NaN that is written to D may have the poison's bits.
  const Share nobodys{shares.back().end + (problem.grouped_k ? 0 : 1), divided_size(problem)};
  if (nobodys.size() > 0) values.spoiled.push_back(nobodys);
  if (!problem.grouped_k || routing != Routing::unruly || is_integer(problem.dtype)) return;
  // An expert with a neighbour after it, and if possible one before it.
  std::erase_if(shares, [](const Share& share) { return share.size() == 0; });
  if (shares.size() > 1) values.spoiled.push_back(shares[shares.size() > 2 ? 1 : 0]);
}

}  // namespace

std::string_view name_of(Routing routing) {
  constexpr std::array kNames{"usual",       "unruly",   "overshooting", "all on first",
                              "all on last", "one each", "none"};
  return kNames.at(static_cast<std::size_t>(routing));
}

RoutingValues routing_values(const jit::Problem& problem, Routing routing) {
  if (!is_routed(problem)) return {};
  if (routing == Routing::usual) return usual_values(problem);
  Random random;
  RoutingValues values;
  if (problem.experts > 0)
    values.offsets = extreme_offsets(routing, problem.experts, divided_size(problem), random);
  if (problem.a_rows > 0) {
    add_extreme_indices(values, problem, routing, random);
  } else {
    spoil_shares(values, problem, routing);
  }
  return values;
}

std::vector<Share> shares_of(const jit::Problem& problem, std::span<const std::int32_t> offsets) {
  std::vector<Share> shares;
  for (const std::int64_t offset : offsets) {
    const std::int64_t begin = shares.empty() ? 0 : shares.back().end;
    shares.push_back({begin, std::clamp(offset, begin, divided_size(problem))});
  }
  return shares;
}

double reached_fraction(const jit::Problem& problem) {
  if (!problem.grouped_m()) return 1;
  // Long before this, the least popular expert has been chosen.
  const std::int64_t rows = std::min(problem.m, 256 * problem.experts);
  std::vector<bool> reached(problem.experts);
  for (const std::int32_t expert : choices_of(problem.experts, rows)) reached[expert] = true;
  return static_cast<double>(std::count(reached.begin(), reached.end(), true)) /
         static_cast<double>(problem.experts);
}

}  // namespace tilesmith::tuner
