// Split-K over the grid's y. Each split leaves its sums in workspace, and a second kernel adds them
// up in a fixed order. The strategy derives SPLITS: whether there is more than one.
#pragma once

#include "common/epilogue.cuh"
#include "common/matrix.cuh"

namespace tilesmith {

/// The launch argument [workspace, k, share]; `share` is the k of one split. The workspace holds
/// [matrix][row][split][n rounded up to 4] sums.
struct SplitK {
  using Four = Vector<Accumulator, 4>;

  Four* partials;
  u32 k, share;

  __device__ static u32 fours_in_a_row(const Epilogue& out) {
    return (out.n * Epilogue::kSumsPerElement - 1) / 4 + 1;
  }

  __device__ KRange range() const {
    if (!SPLITS) return {0, k};
    return {blockIdx.y * share, min((blockIdx.y + 1) * share, k)};
  }

  /// Takes kCount fours of sums, kRowStep rows apart, to D or to the workspace. `col` counts sums,
  /// of which a gate takes two for each element.
  template <int kRowStep = 0, int kCount>
  __device__ void put(const Epilogue& out, const Four (&sums)[kCount], u32 matrix, u32 row,
                      u32 col) const {
    const u32 col_of_d = col / Epilogue::kSumsPerElement;
    if constexpr (SPLITS) {
      const u32 fours = fours_in_a_row(out);
#pragma unroll
      for (int i = 0; i < kCount; ++i, row += kRowStep) {
        const i64 line = (i64{matrix} * out.m + row) * gridDim.y + blockIdx.y;
        if (out.contains(row, col_of_d)) partials[line * fours + col / 4] = sums[i];
      }
    } else {
      out.of_matrix(matrix).finish_and_store<kRowStep>(sums, row, col_of_d);
    }
  }
};

#if SPLITS
/// One thread for each four sums.
extern "C" __global__ void __launch_bounds__(128)
    add_splits(const SplitK::Four* partials, const Epilogue epilogue, u32 splits, u32 all_fours) {
  const u32 fours = SplitK::fours_in_a_row(epilogue), index = blockIdx.x * 128 + threadIdx.x;
  const u32 line = index / fours, four = index % fours;
  wait_for_previous_kernel();
  release_next_kernel();
  if (index >= all_fours) return;

  const SplitK::Four* terms = partials + i64{line} * splits * fours + four;
  SplitK::Four total[1] = {};
#pragma unroll 8
  for (u32 split = 0; split < splits; ++split, terms += fours) total[0] += *terms;
  epilogue.with_scalars()
      .of_matrix(line / epilogue.m)
      .finish_and_store(total, line % epilogue.m, four * (4 / Epilogue::kSumsPerElement));
}
#endif

}  // namespace tilesmith
