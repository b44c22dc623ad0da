#include "tuner/gpu/verify/checks.hpp"

#include <algorithm>
#include <cmath>

#include "jit/problem/operation.hpp"

namespace tilesmith::tuner {
namespace {

using jit::DType;
using Kind = Pattern::Kind;

/// Only then do tensor cores keep short sums in fewer bits.
bool has_fp8_inputs(const jit::Problem& problem) {
  return is_fp8(problem.dtype) && is_fp8(dtype_of(problem, Operand::b));
}

bool is_smooth(jit::Activation activation) {
  return activation != jit::Activation::none && activation != jit::Activation::relu;
}

/// As its activation or as its gate.
bool has_smooth_step(const jit::Problem& problem) {
  return is_smooth(problem.activation) || (problem.gated() && problem.gate != jit::Gate::function);
}

/// The hardware's tanh is good to 11 bits.
constexpr double kFastActivationError = 0x1p-11;

/// Of a number that is rounded to 10 bits after the point.
constexpr double kTf32Error = 0x1p-11;

/// A whole last place of the accumulator, not half: tensor cores truncate.
double eps_of(const jit::Problem& problem) {
  if (is_integer(problem.out_dtype)) return 0;
  return problem.dtype == DType::f64 ? 0x1p-52 : 0x1p-23;
}

/// What the epilogue may add to an exact sum.
Tolerance epilogue_tolerance(const jit::Problem& problem) {
  Tolerance tolerance;
  if (has_smooth_step(problem)) {
    const bool narrow = jit::size_bytes(problem.out_dtype) <= 2;
    tolerance.of_argument = narrow ? kFastActivationError : 16 * eps_of(problem);
  }
  if (problem.gated()) tolerance.of_product = eps_of(problem);
  if (problem.function != nullptr) tolerance.function_eps = eps_of(problem);
  return tolerance;
}

/// Powers of two up to 2, of either sign. Leaving out one of a tensor's, or taking it for the
/// other, changes their product.
Pattern exact_scale(jit::Scale scale, double of_tensor) {
  return {.kind = scale == jit::Scale::tensor ? Kind::constant : Kind::small_integers,
          .value = of_tensor};
}

/// The codes of a packed type, counted in its least step.
struct CodeRange {
  std::int64_t largest, largest_odd;
};

CodeRange code_range(DType dtype) {
  if (dtype == DType::i4) return {jit::kLargestZero, 15};
  if (dtype == DType::e2m1) return {12, 3};
  return dtype == DType::i8 ? CodeRange{128, 127} : CodeRange{448 << 9, 15};
}

/// Times this, the least e4m3 is still a normal f16.
constexpr double kLeastScale = 0x1p-5;

/// Scales along k that are exact whether they multiply a weight in A's type or a sum in f32.
Pattern short_scales(const jit::Problem& problem, int octaves) {
  std::int64_t odd = problem.b_dtype == DType::e2m1 ? 1 : 7;
  if (problem.packed_b()) {
    odd = std::min(
        odd, info_of(problem.dtype).exact / code_range(dtype_of(problem, Operand::b)).largest_odd);
  }
  return {.kind = Kind::short_scales,
          .value = kLeastScale,
          .largest_odd = static_cast<int>((odd - 1) | 1),
          .octaves = octaves};
}

void set_scales_along_k(Check& check, const jit::Problem& problem, const Pattern& pattern) {
  if (group_size(problem.scale_a) != 0) check.patterns[Operand::scale_a] = pattern;
  if (group_size(problem.scale_b) != 0) check.patterns[Operand::scale_b] = pattern;
}

/// Makes packed weights of the kind, and the zero points that go with them.
void set_weights(Check& check, const jit::Problem& problem, Kind kind) {
  Pattern weights{.kind = kind,
                  .code_bits = info_of(dtype_of(problem, Operand::b)).bits,
                  .grouping = problem.scale_b};
  if (problem.zero_b) {
    // The other kinds need codes for all of -2 to 2.
    weights.least_zero = kind == Kind::any_code ? 0 : 2;
    weights.largest_zero = kind == Kind::any_code ? jit::kLargestZero : 13;
  }
  check.patterns[Operand::b] = weights;
  check.patterns[Operand::zero_b] = {.kind = Kind::zero_points,
                                     .least_zero = weights.least_zero,
                                     .largest_zero = weights.largest_zero};
}

Check make_check(const jit::Problem& problem, std::string_view name, const Scalars& scalars,
                 Kind kind) {
  // A kernel that should read its scalars on the device must not find them in its arguments too.
  Check check{name,
              scalars,
              problem.device_scalars ? Scalars{1, 0} : scalars,
              {},
              epilogue_tolerance(problem)};
  check.patterns.fill({.kind = kind});
  check.patterns[Operand::a].k_is_row = problem.transposed_a();
  check.patterns[Operand::b].k_is_row = !problem.transposed_b();
  check.patterns[Operand::alpha] = {.kind = Kind::constant, .value = scalars[jit::kAlpha]};
  check.patterns[Operand::beta] = {.kind = Kind::constant, .value = scalars[jit::kBeta]};
  check.patterns[Operand::scale_a] = exact_scale(problem.scale_a, 2);
  check.patterns[Operand::scale_b] = exact_scale(problem.scale_b, -2);
  // The experts' must differ.
  if (problem.experts > 1) check.patterns[Operand::scale_b].kind = Kind::small_integers;
  check.patterns[Operand::scale_d] = {.kind = Kind::small_integers};
  return check;
}

/// The problem's own, as the accumulator's type holds them; arbitrary ones for device scalars.
Scalars scalars_of(const jit::Problem& problem) {
  if (problem.device_scalars) return {3, -2};
  if (jit::scalar_dtype(problem) != DType::f32) return {problem.alpha, problem.beta};
  return {static_cast<float>(problem.alpha), static_cast<float>(problem.beta)};
}

/// Tensor cores add integers up to this exactly.
constexpr int kLargestExactSum = 1 << 22;

/// Every integer up to this is exact in the output and in the accumulator.
std::int64_t largest_exact(const jit::Problem& problem) {
  return std::min(info_of(problem.out_dtype).exact,
                  has_fp8_inputs(problem) ? 2048 : kLargestExactSum);
}

Check integer_check(const jit::Problem& problem) {
  const Scalars own = scalars_of(problem);
  const Scalars scalars{own[jit::kAlpha] == 1 ? 1.0 : -2.0, !problem.reads_c()     ? 0.0
                                                            : own[jit::kBeta] == 1 ? 1.0
                                                                                   : 3.0};
  Check check = make_check(problem, "exact integers", scalars, Kind::small_integers);
  if (problem.packed_b()) set_weights(check, problem, Kind::small_integers);
  // This check is about terms; the next two hold the activation to its precision.
  if (has_smooth_step(problem)) check.tolerance.of_argument = kFastActivationError;

  std::int64_t largest = largest_exact(problem);
  // Many functions are flat far from 0, where they would hide a wrong sum.
  if (problem.function != nullptr || has_smooth_step(problem))
    largest = std::min<std::int64_t>(largest, 256);
  for (const jit::Scale scale : {problem.scale_a, problem.scale_b}) {
    if (scale != jit::Scale::none) largest /= 2;
  }

  // A term is at most 8 with alpha, and so are beta c and the bias together. Each output gets one
  // term in every `a.period * b.period` of k. Periods within m and n leave no place along k unused.
  const std::int64_t terms = std::max<std::int64_t>(largest / 8 - 1, 1);
  const std::int64_t spacing = ceil_div(problem.k, terms);
  const auto within = [](std::int64_t period, std::int64_t lines) {
    return std::max<std::int64_t>(std::min(period, lines), 1);
  };
  Pattern& a = check.patterns[Operand::a];
  Pattern& b = check.patterns[Operand::b];
  // An expert may have a single row, so A is then as dense as it can be.
  const bool by_rows = problem.grouped_m() || problem.a_rows > 0;
  a.period = within(std::llround(std::sqrt(static_cast<double>(spacing))), by_rows ? 1 : problem.m);
  b.period = within(ceil_div(spacing, a.period), problem.n);
  a.period = within(ceil_div(spacing, b.period), problem.rows_of_a());
  b.run = a.period;
  return check;
}

/// For sums that use every bit, so that nothing may be added to them.
Check product_check(const jit::Problem& problem, std::string_view name, Kind kind) {
  const bool adds_c = problem.reads_c() && !problem.device_scalars;
  Check check = make_check(problem, name, {1, adds_c ? 1.0 : 0.0}, kind);
  check.patterns[Operand::c].kind = adds_c ? Kind::constant : Kind::poison;
  check.patterns[Operand::bias].kind = Kind::constant;
  return check;
}

/// D is a selection from the other operand.
Check one_hot_check(const jit::Problem& problem, std::string_view name, Operand hot) {
  Check check = product_check(problem, name, Kind::full_mantissa);
  if (problem.packed_b())
    set_weights(check, problem, hot == Operand::b ? Kind::one_hot : Kind::any_code);
  check.patterns[hot].kind = Kind::one_hot;
  // With more, the largest e4m3 would leave f16's range.
  set_scales_along_k(check, problem, short_scales(problem, 9));
  return check;
}

/// A one-hot A of few rows reaches few places along k; this takes every code to all of them. Its
/// sums are exact in f32, and then rounded once.
Check every_code_check(const jit::Problem& problem) {
  Check check = product_check(problem, "every code, scale and zero point", Kind::small_integers);
  set_weights(check, problem, Kind::any_code);
  const Pattern scales = short_scales(problem, 3);
  set_scales_along_k(check, problem, scales);
  const std::int64_t largest_term = 2 * code_range(dtype_of(problem, Operand::b)).largest *
                                    (scales.largest_odd << (scales.octaves - 1));
  const std::int64_t terms = std::max<std::int64_t>(kLargestExactSum / largest_term, 1);
  check.patterns[Operand::b].period = std::max<std::int64_t>(ceil_div(problem.k, terms), 1);
  return check;
}

/// The reference applies a gate's slope itself, since that is for one of two sums.
double steepest_slope(const jit::Problem& problem) {
  return is_smooth(problem.activation) ? kSteepestSlope : 1;
}

/// An input that is cut to tf32, not rounded, errs by up to twice this bound. Either way of
/// breaking a tie passes, and so does keeping every bit.
Check rounding_check(const jit::Problem& problem, std::string_view name, Operand hot) {
  Check check = one_hot_check(problem, name, hot);
  check.patterns[hot == Operand::a ? Operand::b : Operand::a].kind = Kind::unrounded;
  check.tolerance.of_magnitude = kTf32Error * steepest_slope(problem);
  return check;
}

std::vector<Check> own_checks(const jit::Operation& operation) {
  const auto own_check = [&](std::string_view name, double of_examples) {
    Scalars scalars = operation.example_scalars;
    for (double& scalar : scalars) scalar *= of_examples;
    return Check{.name = name, .scalars = scalars, .arguments = scalars, .own_reference = true};
  };
  const Check normal = own_check("against the reference", 1);
  if (operation.scalar_names.empty()) return {normal};
  return {own_check("with other scalars, against the reference", 0.75), normal};
}

Tolerance tolerance_of(const jit::Problem& problem) {
  Tolerance tolerance = epilogue_tolerance(problem);
  tolerance.of_magnitude = (4 + std::sqrt(static_cast<double>(problem.k))) * eps_of(problem);
  if (problem.dtype == DType::tf32) tolerance.of_magnitude += (2 + kTf32Error) * kTf32Error;
  if (has_fp8_inputs(problem)) tolerance.of_magnitude += 0x1p-10;  // Short sums kept to 14 bits.
  // Each scaled weight may be rounded to A's type, which an e8m0 scale never needs.
  if (problem.packed_b() && problem.scaled_along_k() && problem.b_dtype != DType::e2m1)
    tolerance.of_magnitude += (1 + tolerance.of_magnitude) / info_of(problem.dtype).exact;
  tolerance.of_magnitude *= steepest_slope(problem);
  return tolerance;
}

Check bounded_check(const jit::Problem& problem) {
  Check check = make_check(problem, "bound against f64", scalars_of(problem), Kind::normal);
  check.tolerance = tolerance_of(problem);
  // Neither these nor their product is near 1, and they are far from each other.
  check.patterns[Operand::scale_a] = {.kind = Kind::octave, .value = 0.125};
  check.patterns[Operand::scale_b] = {.kind = Kind::octave, .value = 1.5};
  check.patterns[Operand::scale_d] = {.kind = Kind::octave, .value = 0.3};
  if (problem.scale_d) check.tolerance.of_scaling = eps_of(problem);
  if (!problem.packed_b()) return check;
  // Codes are larger than normal numbers, and their scales that much smaller.
  check.patterns[Operand::scale_b].value *= kLeastScale;
  if (problem.b_dtype == DType::e2m1) set_scales_along_k(check, problem, short_scales(problem, 4));
  if (info_of(dtype_of(problem, Operand::b)).bits == 4) set_weights(check, problem, Kind::any_code);
  return check;
}

Check with_routing(Check check, const jit::Problem& problem, Routing routing) {
  if (!is_routed(problem)) return check;
  check.routing = routing;
  check.tolerance.spoiled_sums = problem.grouped_k && routing == Routing::unruly;
  return check;
}

/// Where more checks cost next to nothing, as on the edge problems, each extreme gets its own.
std::vector<Routing> further_routings(const jit::Problem& problem) {
  using enum Routing;
  if (!is_routed(problem)) return {};
  if (jit::moved_bytes(problem) > 0x1p26 || flops(problem) > 0x1p33) {
    if (may_overlap(problem, Operand::b)) return {unruly};  // In place of its one-hot check.
    return {};
  }
  if (problem.experts == 0) return {unruly};
  return {unruly, all_on_first, all_on_last, one_each, none};
}

}  // namespace

std::vector<Check> checks_for(const jit::Problem& problem) {
  if (!problem.is_gemm()) return own_checks(*problem.operation);
  std::vector<Check> checks{integer_check(problem)};
  const auto select_by = [&](Operand hot, std::string_view name, std::string_view rounding) {
    if (may_overlap(problem, hot)) return;  // Matrices that overlap cannot each be one-hot.
    // Offsets and indices are data, so even a kernel that serves one problem alone must take any.
    const Routing routing = hot == Operand::b ? Routing::unruly : Routing::overshooting;
    checks.push_back(with_routing(one_hot_check(problem, name, hot), problem, routing));
    if (problem.dtype == DType::tf32) checks.push_back(rounding_check(problem, rounding, hot));
  };
  select_by(Operand::b, "full-mantissa A times one-hot B", "A rounded to the nearest tf32");
  select_by(Operand::a, "one-hot A times full-mantissa B", "B rounded to the nearest tf32");
  if (problem.packed_b()) checks.push_back(every_code_check(problem));
  for (const Routing routing : further_routings(problem))
    checks.push_back(with_routing(integer_check(problem), problem, routing));
  checks.push_back(bounded_check(problem));
  return checks;
}

Check normal_check(const jit::Problem& problem) { return checks_for(problem).back(); }

}  // namespace tilesmith::tuner
