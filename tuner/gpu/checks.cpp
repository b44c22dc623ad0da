#include "tuner/gpu/checks.hpp"

#include <algorithm>
#include <cmath>

namespace tilesmith::tuner {
namespace {

using jit::DType;
using Kind = Pattern::Kind;

bool is_fp8(DType dtype) { return dtype == DType::e4m3 || dtype == DType::e5m2; }

Check make_check(const jit::Problem& problem, std::string_view name, Scalars scalars, Kind kind) {
  Check check{name, scalars, {}, {}};
  check.patterns.fill({.kind = kind});
  check.patterns[kA].k_is_row = problem.transposed_a();
  check.patterns[kB].k_is_row = !problem.transposed_b();
  check.patterns[kAlpha] = {.kind = Kind::constant, .value = scalars.alpha};
  check.patterns[kBeta] = {.kind = Kind::constant, .value = scalars.beta};
  return check;
}

/// Every integer up to this is exact in the output and in the accumulator.
std::int64_t largest_exact(const jit::Problem& problem) {
  switch (problem.out_dtype) {
    case DType::e5m2:
      return 8;
    case DType::e4m3:
      return 16;
    case DType::i8:
      return 127;
    case DType::bf16:
      return 256;
    case DType::f16:
      return 2048;
    default:
      return is_fp8(problem.dtype) ? 2048 : 1 << 22;
  }
}

Check integer_check(const jit::Problem& problem) {
  const Scalars own = scalars_of(problem);
  const Scalars scalars{own.alpha == 1 ? 1.0 : -2.0, !problem.reads_c() ? 0.0
                                                     : own.beta == 1    ? 1.0
                                                                        : 3.0};
  Check check = make_check(problem, "exact integers", scalars, Kind::small_integers);

  // A term is at most 8 with alpha, and so are beta c and the bias together. Each output gets one
  // term in every `a.period * b.period` of k. Periods within m and n leave no place along k unused.
  const std::int64_t terms = std::max<std::int64_t>(largest_exact(problem) / 8 - 1, 1);
  const std::int64_t spacing = ceil_div(problem.k, terms);
  const auto within = [](std::int64_t period, std::int64_t lines) {
    return std::max<std::int64_t>(std::min(period, lines), 1);
  };
  Pattern& a = check.patterns[kA];
  Pattern& b = check.patterns[kB];
  a.period = within(std::llround(std::sqrt(static_cast<double>(spacing))), problem.m);
  b.period = within(ceil_div(spacing, a.period), problem.n);
  a.period = within(ceil_div(spacing, b.period), problem.m);
  b.run = a.period;
  return check;
}

/// D is a selection from the other operand, so nothing may be added to it.
Check one_hot_check(const jit::Problem& problem, std::string_view name, Slot hot) {
  const bool adds_c = problem.reads_c() && !problem.device_scalars;
  Check check = make_check(problem, name, {1, adds_c ? 1.0 : 0.0}, Kind::full_mantissa);
  check.patterns[hot].kind = Kind::one_hot;
  check.patterns[kC].kind = adds_c ? Kind::constant : Kind::poison;
  check.patterns[kBias].kind = Kind::constant;
  return check;
}

Tolerance tolerance_of(const jit::Problem& problem) {
  if (is_integer(problem.dtype)) return {};
  // A whole last place of f32, not half: tensor cores truncate.
  const double eps = problem.dtype == DType::f64 ? 0x1p-52 : 0x1p-23;
  Tolerance tolerance{(4 + std::sqrt(static_cast<double>(problem.k))) * eps, 0};
  if (problem.dtype == DType::tf32) tolerance.of_magnitude += 0x1p-9;  // Two inputs cut to 10 bits.
  if (is_fp8(problem.dtype)) tolerance.of_magnitude += 0x1p-10;  // Short sums kept to 14 bits.

  if (problem.activation != jit::Activation::none && problem.activation != jit::Activation::relu) {
    tolerance.of_magnitude *= 1.13;  // The steepest slope of any of them.
    // Narrow outputs may use the hardware's tanh, which is good to 11 bits.
    tolerance.of_argument = jit::size_bytes(problem.out_dtype) <= 2 ? 0x1p-11 : 16 * eps;
  }
  return tolerance;
}

}  // namespace

Check normal_check(const jit::Problem& problem) {
  Check check = make_check(problem, "bound against f64", scalars_of(problem), Kind::normal);
  check.tolerance = tolerance_of(problem);
  return check;
}

std::vector<Check> checks_for(const jit::Problem& problem) {
  if (problem.activation != jit::Activation::none) return {normal_check(problem)};
  return {integer_check(problem), one_hot_check(problem, "full-mantissa A times one-hot B", kB),
          one_hot_check(problem, "one-hot A times full-mantissa B", kA), normal_check(problem)};
}

}  // namespace tilesmith::tuner
