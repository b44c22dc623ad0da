// Copies 16-bit operands with unaligned rows into workspace with aligned ones.
#pragma once

#include "common/matrix.cuh"

namespace tilesmith {

/// The launch argument [[pointer, ld, rows, cols], workspace, its ld, blocks].
struct Repacking {
  static constexpr int kRows = 16, kCols = 256, kThreads = 128;

  Matrix from;
  Input* to;
  i64 ld;
  int blocks;

  __device__ void copy_tile(u32 tile) const {
    const u32 per_row = (from.cols - 1) / kCols + 1;
    const u32 row = tile / per_row * kRows, col = tile % per_row * kCols;

    // A prefetch returns no data, so it may run beside the kernel that writes the operand.
    constexpr int kLine = 128 / sizeof(Input), kLines = kCols / kLine;
    const u32 line_row = row + threadIdx.x / kLines, line_col = col + threadIdx.x % kLines * kLine;
    if (threadIdx.x < kRows * kLines && from.contains(line_row, line_col)) {
      prefetch_to_l2(from.at(line_row, line_col));
    }
    wait_for_previous_kernel();
    release_next_kernel();

    read_unaligned_tile<kRows, kCols, kThreads, 4>(
        from, row, col, threadIdx.x, [&](u32 r, u32 c, uint4 chunk) {
          if (from.contains(row + r, col + c)) {
            *reinterpret_cast<uint4*>(to + (row + r) * ld + col + c) = chunk;
          }
        });
  }
};

/// One block for each tile of either operand.
extern "C" __global__ void __launch_bounds__(Repacking::kThreads)
    repack(const __grid_constant__ Repacking first, const __grid_constant__ Repacking second) {
  const bool in_first = blockIdx.x < first.blocks;
  (in_first ? first : second).copy_tile(in_first ? blockIdx.x : blockIdx.x - first.blocks);
}

}  // namespace tilesmith
