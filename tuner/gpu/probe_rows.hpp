// Inputs whose results show the order of the sums, and a few rows of A that recur all over it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "tuner/gpu/kernels.hpp"

namespace tilesmith::tuner {

/// The even probes cancel against B, so that their results are rounding errors and nothing else.
inline constexpr int kProbes = 6;

/// Which probe a row of A is. From `kProbes` up it is none, and belongs to this `shuffle` alone.
__host__ __device__ inline int probe_of(std::int64_t row, std::uint64_t shuffle) {
  return row == 0 ? 0 : static_cast<int>(scramble(scramble(shuffle) + row) % (kProbes + 3));
}

/// A's rows are probes and others, which with `with_nan` may hold NaN. A batch's are all alike.
void fill_probes(const Matrix& a, bool k_is_row, std::uint64_t seed, std::uint64_t shuffle,
                 bool with_nan, cudaStream_t stream);

/// Each column of op(B) reads the same from both ends of k.
void fill_mirrored(const Matrix& b, bool k_is_row, std::uint64_t seed, cudaStream_t stream);

/// One hash of the bits for each row of each matrix.
void hash_rows(const Matrix& d, Counter* hashes, cudaStream_t stream);

}  // namespace tilesmith::tuner
