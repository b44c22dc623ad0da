// How an operand's tile reaches a stage: by TMA, or through registers if its rows are unaligned.
#pragma once

#include "wgmma/layout.cuh"

namespace tilesmith {

constexpr bool kDirect = DIRECT_X || DIRECT_Y;

/// The tensor maps of an operand. The box of `rest` is as tall as the operand's last rows, or if
/// that is MN-major, as wide as a tile's last panel.
struct OperandMaps {
  TensorMap whole, rest;
};

/// Of the `parts` blocks that need the same tile, each loads some of its rows for all of them.
///
/// TMA takes about three times as long to fill a row outside the operand with zeros as to load one.
/// Such rows reach only sums outside D, so they are left as the stage has them.
template <class Tile>
class TmaLoader {
 public:
  __device__ TmaLoader(const OperandMaps& maps, const Matrix& matrix, u32 part, u32 parts,
                       u32 first_rank, u32 rank_step)
      : maps_(maps),
        extent_(Tile::kMnMajor ? matrix.cols : matrix.rows),
        box_rows_(Tile::kRows >> (__ffs(parts) - 1)),
        first_row_(box_rows_ * part) {
#pragma unroll 1
    for (u32 i = 0; parts > 1 && i < parts; ++i) ranks_ |= 1 << (first_rank + i * rank_step);
  }

  /// Turns to the tile that starts at `origin` of this matrix.
  __device__ void aim(u32 matrix, u32 origin) {
    matrix_ = matrix;
    origin_ = origin;
    const int left = max(static_cast<int>(extent_ - origin), 0);
    if constexpr (Tile::kMnMajor) {
      boxes_ = min((left + Tile::kPanelCols - 1u) / Tile::kPanelCols, kPanels);
      bytes_ = min(boxes_ * Tile::kPanelCols, Tile::kCols) * Tile::kRows * sizeof(Input);
    } else {
      boxes_ = left > first_row_ ? kPanels : 0;
      bytes_ = min(left, Tile::kRows) * Tile::kCols * sizeof(Input);
      map_ = left < first_row_ + box_rows_ ? &maps_.rest : &maps_.whole;
    }
  }

  /// What all the parts bring to a stage.
  __device__ u32 tma_bytes() const { return bytes_; }

  __device__ void prefetch(u32 k_block) const {
    if (kDirect && !leads_warpgroup(warp_index())) return;
    for_each_box(k_block, [](u32, const TensorMap& map, Corner at) { prefetch_box(map, at); });
  }

  __device__ void load(u32 offset, u32 k_block, MBarrier full) const {
    if (kDirect && !leads_warpgroup(warp_index())) return;
    const u32 to = shared_address(shared) + offset + first_row_ * Tile::kRowBytes;
    if (ranks_ == 0) {
      for_each_box(k_block, [&](u32 panel, const TensorMap& map, Corner at) {
        load_box(to + panel, map, at, full);
      });
    } else {
      for_each_box(k_block, [&](u32 panel, const TensorMap& map, Corner at) {
        multicast_box(to + panel, map, at, full, ranks_);
      });
    }
  }

 private:
  static constexpr u32 kPanels = Tile::kPanels;

  template <class Visit>
  __device__ void for_each_box(u32 k_block, Visit visit) const {
    const u32 row = Tile::kMnMajor ? k_block * TILE_K : origin_;
    const u32 col = Tile::kMnMajor ? origin_ : k_block * TILE_K;
#pragma unroll
    for (u32 i = 0; i < kPanels && i < boxes_; ++i) {
      const bool is_narrow = (i + 1) * Tile::kPanelCols > Tile::kCols;
      visit(i * Tile::kPanelBytes, is_narrow ? maps_.rest : *map_,
            Corner{col + i * Tile::kPanelCols, row + first_row_, matrix_});
    }
  }

  const OperandMaps& maps_;
  const TensorMap* map_ = &maps_.whole;
  u32 extent_, box_rows_, first_row_;
  u32 matrix_ = 0, origin_ = 0, boxes_ = 0, bytes_ = 0;
  u16 ranks_ = 0;
};

/// A whole warpgroup reads the tile and writes it as TMA would have. Not for batches.
template <class Tile>
class DirectLoader {
 public:
  __device__ DirectLoader(const OperandMaps&, const Matrix& matrix, u32, u32, u32, u32)
      : matrix_(matrix) {}

  __device__ void aim(u32, u32 origin) { origin_ = origin; }
  __device__ u32 tma_bytes() const { return 0; }

  __device__ void prefetch(u32 k_block) const {
    constexpr int kLines = ceil_div(Tile::kCols, 32);
    for (u32 i = threadIdx.x % 128; i < Tile::kRows * kLines; i += 128) {
      const u32 row = (Tile::kMnMajor ? k_block * TILE_K : origin_) + i / kLines;
      const u32 col = (Tile::kMnMajor ? origin_ : k_block * TILE_K) + i % kLines * 32;
      if (matrix_.contains(row, col)) prefetch_to_l2(matrix_.at(row, col));
    }
  }

  __device__ void load(u32 offset, u32 k_block, MBarrier) const {
    constexpr int kBatch = THREADS <= 512 ? 8 : 4;
    const u32 row = Tile::kMnMajor ? k_block * TILE_K : origin_;
    const u32 col = Tile::kMnMajor ? origin_ : k_block * TILE_K;
    read_unaligned_tile<Tile::kRows, Tile::kCols, 128, kBatch>(
        matrix_, row, col, threadIdx.x % 128, [&](u32 r, u32 c, uint4 chunk) {
          const u32 at = swizzled_offset<Tile::kRows, Tile::kRowBytes>(r, c * sizeof(Input));
          *reinterpret_cast<uint4*>(shared + offset + at) = chunk;
        });
  }

 private:
  const Matrix& matrix_;
  u32 origin_ = 0;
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
