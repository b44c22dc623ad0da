// Numbers that are known only within a range, and their products.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>

namespace tilesmith::tuner {

/// Of results, a `high` of NaN admits any NaN, and a `low` of NaN admits nothing else.
struct Range {
  double low = 0;
  double high = 0;
};

__host__ __device__ inline Range any_result() { return {-HUGE_VAL, NAN}; }

__host__ __device__ inline bool admits_nan(Range range) {
  return range.high != range.high;  // NOLINT(misc-redundant-expression)
}

/// Each end moves out by that share of its size. Infinities stay.
__host__ __device__ inline Range stretched(Range range, double share) {
  return {range.low * (range.low > 0 ? 1 - share : 1 + share),
          range.high * (range.high > 0 ? 1 + share : 1 - share)};
}

/// Of finite ranges. `rounding` is the multiplication's own relative error.
__host__ __device__ inline Range product(Range a, Range b, double rounding) {
  const double w = a.low * b.low, x = a.low * b.high, y = a.high * b.low, z = a.high * b.high;
  return stretched({fmin(fmin(w, x), fmin(y, z)), fmax(fmax(w, x), fmax(y, z))}, rounding);
}

/// Of any results, by a factor other than 0.
__host__ __device__ inline Range scaled(Range range, double factor, double rounding) {
  return admits_nan(range) ? range : product(range, {factor, factor}, rounding);
}

}  // namespace tilesmith::tuner
