// What a user's function may give for an argument that is known only within a range. Nothing is
// known of the function but its values at some samples. docs/verification.md has the rules.
#pragma once

#include <cmath>
#include <cstdint>

#include "tuner/gpu/element.hpp"
#include "tuner/gpu/range.hpp"

namespace tilesmith::tuner {

/// An odd number, so that the middle is one of them. The roundest number in the range follows.
inline constexpr int kEvenSamples = 15;
inline constexpr int kFunctionSamples = kEvenSamples + 1;

/// A compiler may fuse the function's first operation with the one before. `eps` is the last place
/// of 1 in the function's type, and 0 for integers.
__host__ __device__ inline Range widened(Range argument, double eps) {
  return {argument.low - 2 * eps * fabs(argument.low),
          argument.high + 2 * eps * fabs(argument.high)};
}

/// The number with the fewest significant bits: where a function is likeliest to have a special
/// case. Of the zeros it is the negative one, which the even samples lack and a sum may be.
__host__ __device__ inline double roundest(Range range) {
  if (range.low <= 0 && range.high >= 0) return -0.0;
  const auto inner = same_bits<std::uint64_t>(range.low > 0 ? range.low : range.high);
  auto bits = same_bits<std::uint64_t>(range.low > 0 ? range.high : range.low);
  while ((bits & (bits - 1)) >= inner) bits &= bits - 1;
  return same_bits<double>(bits);
}

__host__ __device__ inline double sample_of(Range argument, double eps, int index) {
  const Range range = widened(argument, eps);
  if (index == kEvenSamples) return roundest(range);
  return range.low + (range.high - range.low) * index / (kEvenSamples - 1);
}

/// `results` holds the function's value at each sample.
__host__ __device__ inline Range range_of_results(Range argument, double eps,
                                                  const double* results) {
  const Range anything = any_result();
  Range seen{HUGE_VAL, -HUGE_VAL};
  int nans = 0;
  for (int i = 0; i < kFunctionSamples; ++i) {
    if (results[i] != results[i]) ++nans;  // NOLINT(misc-redundant-expression)
    seen = {fmin(seen.low, results[i]), fmax(seen.high, results[i])};
  }
  if (nans > 0) return nans == kFunctionSamples ? Range{NAN, NAN} : anything;
  const double largest = fmax(fabs(seen.low), fabs(seen.high));
  if (largest == HUGE_VAL) return seen.low == seen.high ? seen : anything;
  const double noise = 8 * eps * largest;

  // Where the samples are every number of the type in the range, nothing hides between them.
  const Range range = widened(argument, eps);
  const double spacing = (range.high - range.low) / (kEvenSamples - 1);
  if (spacing <= eps / 2 * fmin(fabs(range.low), fabs(range.high))) {
    return {seen.low - noise, seen.high + noise};
  }

  double rise = 0, fall = 0, longest_step = 0;
  for (int i = 1; i < kEvenSamples; ++i) {
    const double step = results[i] - results[i - 1];
    (step > 0 ? rise : fall) += fabs(step);
    longest_step = fmax(longest_step, fabs(step));
  }
  // A turn may be a pole, which no sample bounds.
  if (fmin(rise, fall) > noise) return anything;
  return {seen.low - longest_step - noise, seen.high + longest_step + noise};
}

/// A function of two values is sampled as one of each, on lines along which the other is held at
/// its least, its middle and its greatest. The even lines run along x.
inline constexpr int kPairLines = 6;
inline constexpr int kPairSamples = kPairLines * kFunctionSamples;

struct Pair {
  double x, y;
};

__host__ __device__ inline Pair sample_of(Range x, Range y, double eps, int index) {
  const int line = index / kFunctionSamples;
  const int moving = index % kFunctionSamples, held = line / 2 * (kEvenSamples / 2);
  return {sample_of(x, eps, line % 2 == 0 ? moving : held),
          sample_of(y, eps, line % 2 == 0 ? held : moving)};
}

/// Whatever any of the lines admits.
__host__ __device__ inline Range range_of_results(Range x, Range y, double eps,
                                                  const double* results) {
  Range all{HUGE_VAL, -HUGE_VAL};
  int only_nans = 0;
  for (int line = 0; line < kPairLines; ++line, results += kFunctionSamples) {
    const Range range = range_of_results(line % 2 == 0 ? x : y, eps, results);
    if (admits_nan(range) && range.low == -HUGE_VAL) return range;
    if (admits_nan(range)) ++only_nans;
    all = {fmin(all.low, range.low), fmax(all.high, range.high)};
  }
  if (only_nans == 0) return all;
  return only_nans == kPairLines ? Range{NAN, NAN} : any_result();
}

}  // namespace tilesmith::tuner
