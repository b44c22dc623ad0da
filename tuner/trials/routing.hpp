// The offsets and indices that problems with experts or gathered rows are timed and verified on.
// They depend on the problem alone, so every contender and every run meets the same.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "jit/problem/problem.hpp"

namespace tilesmith::tuner {

/// How the rows, or k, are dealt to the experts.
enum class Routing {
  /// As by a model's router, and the only one that is timed. Each token takes its top 2 experts, or
  /// its top 8 of 32 or more, by a normal popularity (sigma 0.5) plus Gumbel noise.
  usual,
  /// Offsets that are negative, fall, and stop short of the end; indices outside A.
  unruly,
  /// All on the middle expert, whose offset is past the end.
  overshooting,
  all_on_first,
  all_on_last,
  one_each,
  none,
};
std::string_view name_of(Routing routing);

inline bool is_routed(const jit::Problem& problem) {
  return problem.experts > 0 || problem.a_rows > 0;
}

/// Of rows, or of k.
struct Share {
  std::int64_t begin = 0, end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  bool operator==(const Share&) const = default;
};

struct RoutingValues {
  std::vector<std::int32_t> offsets, indices;  ///< Empty where the problem lacks the operand.
  /// What is to hold NaN: rows of op(A) that reach no row of D, or with `grouped_k` parts of k in
  /// A and B, of which one may be an expert's.
  std::vector<Share> spoiled;
};
RoutingValues routing_values(const jit::Problem& problem, Routing routing = Routing::usual);

/// Each expert's. An offset counts as at least the one before it, and at most the problem's size.
std::vector<Share> shares_of(const jit::Problem& problem, std::span<const std::int32_t> offsets);

/// The part of the experts whose weights the usual routing reads; 1 unless they divide the rows.
double reached_fraction(const jit::Problem& problem);

}  // namespace tilesmith::tuner
