// Copies 8- and 32-bit operands into workspace with aligned rows along k, the only way that wgmma
// reads them.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

/// The launch argument [pointer, ld, workspace, its ld, its rows, its cols, transposed, blocks].
struct Reorienting {
  static constexpr int kSide = 64, kThreads = 256;

  const Input* from;
  i64 from_ld;
  Input* to;
  i64 to_ld;
  u32 rows, cols, transposed, blocks;

  __device__ void copy_tile(u32 tile) const {
    __shared__ Input staged[kSide][kSide + 4 / sizeof(Input)];
    const u32 per_row = (cols - 1) / kSide + 1;
    const u32 row = tile / per_row * kSide, col = tile % per_row * kSide;
    const u32 across = threadIdx.x % kSide;
    wait_for_previous_kernel();
    release_next_kernel();

#pragma unroll
    for (u32 i = 0; i < kSide; i += kThreads / kSide) {
      const u32 down = i + threadIdx.x / kSide;
      const u32 r = transposed ? across : down, c = transposed ? down : across;
      if (row + r < rows && col + c < cols) {
        staged[r][c] =
            from[transposed ? (col + c) * from_ld + row + r : (row + r) * from_ld + col + c];
      }
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < kSide; i += kThreads / kSide) {
      const u32 r = i + threadIdx.x / kSide;
      if (row + r < rows && col + across < cols)
        to[(row + r) * to_ld + col + across] = staged[r][across];
    }
  }
};

/// One block for each tile of either operand.
extern "C" __global__ void __launch_bounds__(Reorienting::kThreads)
    reorient(const __grid_constant__ Reorienting first,
             const __grid_constant__ Reorienting second) {
  const bool in_first = blockIdx.x < first.blocks;
  (in_first ? first : second).copy_tile(in_first ? blockIdx.x : blockIdx.x - first.blocks);
}

}  // namespace tilesmith
