// How an operand's tile reaches a stage: by TMA, or through registers if its rows are unaligned.
#pragma once

#include "wgmma/layout.cuh"

namespace tilesmith {

constexpr bool kDirect = DIRECT_X || DIRECT_Y;

/// Of the `parts` blocks that need the same tile, each loads some of its rows for all of them.
template <class Tile>
class TmaLoader {
 public:
  static constexpr u32 kTmaBytes = Tile::kBytes;

  __device__ TmaLoader(const TensorMap& map, const Matrix&, u32 part, u32 parts, u32 first_rank,
                       u32 rank_step)
      : map_(map), first_row_(Tile::kRows * part >> (__ffs(parts) - 1)) {
#pragma unroll 1
    for (u32 i = 0; parts > 1 && i < parts; ++i) ranks_ |= 1 << (first_rank + i * rank_step);
  }

  __device__ void prefetch(u32 matrix, u32 origin, u32 k_block) const {
    if (kDirect && !leads_warpgroup(warp_index())) return;
    for_each_box(matrix, origin, k_block, [&](u32, Corner at) { prefetch_box(map_, at); });
  }

  __device__ void load(u32 offset, u32 matrix, u32 origin, u32 k_block, MBarrier full) const {
    if (kDirect && !leads_warpgroup(warp_index())) return;
    const u32 to = shared_address(shared) + offset + first_row_ * Tile::kRowBytes;
    if (ranks_ == 0) {
      for_each_box(matrix, origin, k_block,
                   [&](u32 panel, Corner at) { load_box(to + panel, map_, at, full); });
    } else {
      for_each_box(matrix, origin, k_block, [&](u32 panel, Corner at) {
        multicast_box(to + panel, map_, at, full, ranks_);
      });
    }
  }

 private:
  template <class Visit>
  __device__ void for_each_box(u32 matrix, u32 origin, u32 k_block, Visit visit) const {
    const u32 row = Tile::kMnMajor ? k_block * TILE_K : origin;
    const u32 col = Tile::kMnMajor ? origin : k_block * TILE_K;
#pragma unroll
    for (int i = 0; i < Tile::kCols / Tile::kPanelCols; ++i) {
      visit(i * Tile::kPanelBytes, Corner{col + i * Tile::kPanelCols, row + first_row_, matrix});
    }
  }

  const TensorMap& map_;
  u32 first_row_;
  u16 ranks_ = 0;
};

/// A whole warpgroup reads the tile and writes it as TMA would have. Not for batches.
template <class Tile>
class DirectLoader {
 public:
  static constexpr u32 kTmaBytes = 0;

  __device__ DirectLoader(const TensorMap&, const Matrix& matrix, u32, u32, u32, u32)
      : matrix_(matrix) {}

  __device__ void prefetch(u32, u32 origin, u32 k_block) const {
    constexpr int kLines = ceil_div(Tile::kCols, 32);
    for (u32 i = threadIdx.x % 128; i < Tile::kRows * kLines; i += 128) {
      const u32 row = (Tile::kMnMajor ? k_block * TILE_K : origin) + i / kLines;
      const u32 col = (Tile::kMnMajor ? origin : k_block * TILE_K) + i % kLines * 32;
      if (matrix_.contains(row, col)) prefetch_to_l2(matrix_.at(row, col));
    }
  }

  __device__ void load(u32 offset, u32, u32 origin, u32 k_block, MBarrier) const {
    constexpr int kBatch = THREADS <= 512 ? 8 : 4;
    const u32 row = Tile::kMnMajor ? k_block * TILE_K : origin;
    const u32 col = Tile::kMnMajor ? origin : k_block * TILE_K;
    read_unaligned_tile<Tile::kRows, Tile::kCols, 128, kBatch>(
        matrix_, row, col, threadIdx.x % 128, [&](u32 r, u32 c, uint4 chunk) {
          const u32 at = swizzled_offset<Tile::kRows, Tile::kRowBytes>(r, c * sizeof(Input));
          *reinterpret_cast<uint4*>(shared + offset + at) = chunk;
        });
  }

 private:
  const Matrix& matrix_;
};

#if DIRECT_X
using LoaderX = DirectLoader<TileX>;
#else
using LoaderX = TmaLoader<TileX>;
#endif
#if DIRECT_Y
using LoaderY = DirectLoader<TileY>;
#else
using LoaderY = TmaLoader<TileY>;
#endif

}  // namespace tilesmith
