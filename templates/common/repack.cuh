// Copies operands into workspace with aligned rows of whole chunks, padded with zeros. Those of 8
// and 32 bits can be transposed on the way, since tensor cores read them only along k.
#pragma once

#include "common/matrix.cuh"
#include "common/routing.cuh"

namespace tilesmith {

/// The launch argument [[[pointer, ld, rows, cols], stride], workspace, its ld, transposed,
/// blocks]. There is a block for each tile of each matrix.
struct Repacking {
  static constexpr int kRows = sizeof(Input) == 2 ? 16 : 64, kCols = 4096 / kRows, kThreads = 128;

  Matrices source;
  Input* workspace;
  i64 ld;
  u32 transposed, blocks;

  __device__ void copy_tile(u32 tile) const {
    const u32 per_row = (source.first.cols - 1) / kCols + 1;
    const u32 per_matrix = ((source.first.rows - 1) / kRows + 1) * per_row;
    const u32 matrix = kBatched || kGroupedM ? tile / per_matrix : 0;
    const u32 in_matrix = tile - matrix * per_matrix;
    const u32 row = in_matrix / per_row * kRows, col = in_matrix % per_row * kCols;
    const Matrix from = source[matrix];
    Input* to = workspace + matrix * ld * (transposed ? from.cols : from.rows);

    // A prefetch returns no data, so it may run beside the kernel that writes the operand.
    constexpr int kLine = 128 / sizeof(Input), kLines = ceil_div(kCols, kLine);
    const u32 line_row = row + threadIdx.x / kLines, line_col = col + threadIdx.x % kLines * kLine;
    if (threadIdx.x < kRows * kLines && from.contains(line_row, line_col)) {
      prefetch_to_l2(from.at(line_row, line_col));
    }
    wait_for_previous_kernel();
    release_next_kernel();

    if constexpr (sizeof(Input) == 2) {
      copy_by_shifting(from, row, col, to);
    } else {
      copy_through_shared(from, row, col, to);
    }
  }

 private:
  __device__ void copy_by_shifting(const Matrix& from, u32 row, u32 col, Input* to) const {
    read_unaligned_tile<kRows, kCols, kThreads, 4>(
        from, row, col, threadIdx.x, [&](u32 r, u32 c, uint4 chunk) {
          if (from.contains(row + r, col + c)) {
            *reinterpret_cast<uint4*>(to + (row + r) * ld + col + c) = chunk;
          }
        });
  }

  __device__ void copy_through_shared(const Matrix& from, u32 row, u32 col, Input* to) const {
    constexpr int kPerRow = kCols / kChunk, kChunks = kRows * kPerRow / kThreads;
    constexpr int kPitch = kCols + 4 / sizeof(Input);
    __shared__ __align__(4) Input staged[kRows * kPitch];
    const u32 first = threadIdx.x / kPerRow, along = threadIdx.x % kPerRow * kChunk;

    Chunk chunks[kChunks];
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const u32 r = row + first + i * kThreads / kPerRow, c = col + along;
      if (from.contains(r, c + kChunk - 1) && reinterpret_cast<u64>(from.at(r, c)) % 16 == 0) {
        chunks[i] = *reinterpret_cast<const Chunk*>(from.at(r, c));
      } else {
        chunks[i] = from.chunk_at_edge(r, c);
      }
    }
#pragma unroll
    for (int i = 0; i < kChunks * kChunk; ++i) {
      const u32 r = first + i / kChunk * kThreads / kPerRow;
      staged[r * kPitch + along + i % kChunk] = chunks[i / kChunk].at[i % kChunk];
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
      const u32 down = first + i * kThreads / kPerRow;
      const u32 r = transposed ? along : down, c = transposed ? down : along;
      if (!from.contains(row + r, col + c)) continue;
      Chunk chunk;
#pragma unroll
      for (int j = 0; j < kChunk; ++j) {
        chunk.at[j] = staged[r * kPitch + c + j * (transposed ? kPitch : 1)];
      }
      const i64 at = transposed ? (col + c) * ld + row + r : (row + r) * ld + col + c;
      *reinterpret_cast<Chunk*>(to + at) = chunk;
    }
  }
};

extern "C" __global__ void __launch_bounds__(Repacking::kThreads)
    repack(const __grid_constant__ Repacking first, const __grid_constant__ Repacking second) {
  const bool in_first = blockIdx.x < first.blocks;
  (in_first ? first : second).copy_tile(in_first ? blockIdx.x : blockIdx.x - first.blocks);
}

}  // namespace tilesmith
