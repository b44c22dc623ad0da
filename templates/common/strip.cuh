// A warp's fragments of sums, and their way to rows of D through strips of shared memory.
#pragma once

#include "common/scheduler.cuh"
#include "common/split_k.cuh"

namespace tilesmith {

enum class Walk { rows, columns };

/// Calls `visit(sums[i][j], i, j)` back and forth along the rows or the columns, so that each
/// instruction reuses an operand of the last.
template <Walk kWalk, class Fragment, int kDown, int kAcross, class Visit>
__device__ void for_each_fragment(Fragment (&sums)[kDown][kAcross], Visit visit) {
  constexpr int kLength = kWalk == Walk::rows ? kAcross : kDown;
#pragma unroll
  for (int turn = 0; turn < kDown * kAcross; ++turn) {
    const int line = turn / kLength;
    const int along = line % 2 == 0 ? turn % kLength : kLength - 1 - turn % kLength;
    const int i = kWalk == Walk::rows ? line : along, j = kWalk == Walk::rows ? along : line;
    visit(sums[i][j], i, j);
  }
}

/// 16 rows of one warp's sums.
template <int kCols>
struct Strip {
  static constexpr int kPitch = kCols + 8, kElements = 16 * kPitch;

  /// `fill(sums)` writes the strip, which starts at row `corner.x` and column `corner.y` of D.
  template <class Fill>
  __device__ static void pass(void* shared, Fill fill, const SplitK& split, const Epilogue& out,
                              TilePlace corner) {
    constexpr int kPerRow = kCols / 4, kRowStep = 32 / kPerRow;
    Accumulator* sums = static_cast<Accumulator*>(shared) + threadIdx.x / 32 * kElements;
    __syncwarp();
    fill(sums);
    __syncwarp();
    const u32 r = threadIdx.x % 32 / kPerRow, c = threadIdx.x % kPerRow * 4;
    SplitK::Four fours[16 / kRowStep];
#pragma unroll
    for (int i = 0; i < 16; i += kRowStep) {
      fours[i / kRowStep] = *reinterpret_cast<const SplitK::Four*>(sums + (r + i) * kPitch + c);
    }
    split.put<kRowStep>(out, fours, corner.matrix, corner.x + r, corner.y + c);
  }
};

/// Stores a warp's sums as mma.sync leaves them, in blocks of 16 x 8. For a stacked gate the blocks
/// come from the two halves in turn, and the strip interleaves their columns.
template <int kDown, int kAcross>
__device__ void store_fragments(void* shared, const Accumulator (&sums)[kDown][kAcross][4],
                                const SplitK& split, const Epilogue& out, TilePlace corner) {
  using Rows = Strip<8 * kAcross>;
  using Pair = Vector<Accumulator, 2>;
  const u32 lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < kDown; ++i, corner.x += 16) {
    const auto fill = [&](Accumulator* strip) {
      Pair* first = reinterpret_cast<Pair*>(strip + lane / 4 * Rows::kPitch) + lane % 4;
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        if constexpr (kStacked) {
          const auto &x = sums[i][j & ~1], &y = sums[i][j | 1];
          Pair* pair = first + lane % 4 + j / 2 * 8 + j % 2;
          pair[0] = {x[j % 2], y[j % 2]};
          pair[4 * Rows::kPitch] = {x[2 + j % 2], y[2 + j % 2]};
        } else {
          first[4 * j] = {sums[i][j][0], sums[i][j][1]};
          first[4 * j + 4 * Rows::kPitch] = {sums[i][j][2], sums[i][j][3]};
        }
      }
    };
    Rows::pass(shared, fill, split, out, corner);
  }
}

}  // namespace tilesmith
