// A k block of B for a gate with stacked halves: the same columns of each half.
#pragma once

#include "common/tile.cuh"

namespace tilesmith {

/// Two swizzled tiles that read as one, in which each 16 columns are 8 of the first half and the
/// same 8 of the second. So one lane of mma.sync gets both sums of an element of D.
template <int kExtent, int kDepth, bool kKMajor>
struct StackedTile : TileShape<kExtent, kDepth, kKMajor> {
  using Half = SwizzledTile<kExtent / 2, kDepth, kKMajor>;
  static constexpr int kElements = 2 * Half::kElements, kRowBytes = Half::kRowBytes;

  static constexpr u32 byte_at(u32 row, u32 col) {
    const u32 line = kKMajor ? row : col, in_half = line / 16 * 8 + line % 8;
    return line / 8 % 2 * Half::kElements * sizeof(Input) +
           (kKMajor ? Half::byte_at(in_half, col) : Half::byte_at(row, in_half));
  }
};

/// At its edge the first half runs on into the second, which gives sums that are never stored.
template <int kExtent, int kDepth, bool kKMajor, int kThreads>
class TileCopier<StackedTile<kExtent, kDepth, kKMajor>, true, kThreads> {
 public:
  using Tile = StackedTile<kExtent, kDepth, kKMajor>;

  __device__ TileCopier(const Matrix& matrix, u32 origin, KRange range)
      : first_(matrix, origin / 2, range),
        second_(matrix, origin / 2 + (kKMajor ? matrix.rows : matrix.cols) / 2, range) {}

  __device__ void start(Input* tile, int part = 0, int parts = 1) {
    first_.start(tile, part, parts);
    second_.start(tile + Tile::Half::kElements, part, parts);
  }

  __device__ void finish(Input* tile) {
    first_.finish(tile);
    second_.finish(tile + Tile::Half::kElements);
  }

 private:
  TileCopier<typename Tile::Half, true, kThreads> first_, second_;
};

}  // namespace tilesmith
