// The tuner's kernels for operations other than GEMM. Each enqueues its work.
#pragma once

#include "tuner/gpu/kernels.hpp"

namespace tilesmith::tuner {

/// Writes the least and the greatest right value around each element of one row, and counts those
/// that hold poison. Integers, infinities and NaNs get no tolerance.
void bound_elements(const Matrix& expected, double absolute, double relative, std::byte* low,
                    std::byte* high, Mismatches* poisoned, cudaStream_t stream);

/// Both pointers and the count are multiples of 16.
void copy_by_kernel(const std::byte* from, std::byte* to, std::int64_t bytes, cudaStream_t stream);

}  // namespace tilesmith::tuner
