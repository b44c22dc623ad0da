// The reference's last steps: a user's function, and the factor of the row.
#pragma once

#include "tuner/gpu/function_range.hpp"
#include "tuner/gpu/kernels.hpp"

namespace tilesmith::tuner {

/// An element of D whose bounds wait for those steps.
struct PendingElement {
  Range argument, second;  ///< The second is for a function of two values.
  double factor = 1;
  std::int64_t at = -1;  ///< Negative where there is nothing to write.
};

/// The least and the greatest right values, each laid out like D.
struct Bounds {
  std::byte *low, *high;
  jit::DType dtype;
  int element_bytes;

  __device__ void write(std::int64_t at, Range range) const {
    store_bits(low, element_bytes, at, bits_of(range.low));
    if (high != low) store_bits(high, element_bytes, at, bits_of(range.high));
  }

 private:
  __device__ std::uint64_t bits_of(double bound) const {
    return isnan(bound) ? any_nan_bits(element_bytes) : encode_element(bound, dtype);
  }
};

/// For each pending element: itself, and its samples.
std::int64_t pending_bytes(const jit::Problem& problem);

/// Writes the bounds of the `count` pending elements at the start of the function's scratch.
void bound_function(const jit::Problem& problem, const FunctionPass& function, std::int64_t count,
                    Tolerance tolerance, Bounds bounds, cudaStream_t stream);

}  // namespace tilesmith::tuner
