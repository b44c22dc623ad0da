// How an operand's tile reaches a stage: by TMA, or through registers if its rows are unaligned.
#pragma once

#include "common/matrix.cuh"
#include "wgmma/schedule.cuh"
#include "wgmma/shared_memory.cuh"

namespace tilesmith {

/// The tensor maps of an operand. The box of `rest` is as tall as the operand's last rows, or if
/// that is MN-major, as wide as a tile's last panel.
struct OperandMaps {
  TensorMap whole, rest;
};

/// kLanes threads ask the L2 for every `step`th k block of a tile. This needs no tensor map, so the
/// memory is at work while TMA still fetches that.
template <class Tile, int kLanes, int kLineBytes = 128>
__device__ void prefetch_blocks(const Matrix& matrix, u32 origin, u32 begin, u32 end, u32 step) {
  constexpr int kLine = kLineBytes / sizeof(Input), kLines = ceil_div(Tile::kCols, kLine);
#pragma unroll 1
  for (u32 block = begin; block < end; block += step) {
#pragma unroll 4
    for (u32 i = 0; i < Tile::kRows * kLines; i += kLanes) {
      const u32 line = min(i + threadIdx.x % kLanes, Tile::kRows * kLines - 1);
      const Corner at = Tile::place_in(matrix, origin, block, line / kLines, line % kLines * kLine);
      if (matrix.contains(at.row, at.col)) prefetch_to_l2(matrix.at(at.row, at.col));
    }
  }
}

/// The blocks of a cluster that need the same tile. Each loads some of its rows for all of them.
struct Sharers {
  u32 own, count;
  u32 first_rank, rank_step;

  __device__ u16 ranks() const {
    const u32 pair = count > 1 ? 1 | 1 << rank_step : 1;
    return (count > 2 ? pair | pair << 2 * rank_step : pair) << first_rank;
  }
};

/// TMA takes about three times as long to fill a row outside the operand with zeros as to load one.
/// Such rows reach only sums outside D, so they are left as the stage has them. That takes an edge
/// that the host knows: an expert's rows and a gate's stacked halves come in whole boxes.
template <class Tile>
class TmaLoader {
 public:
  __device__ TmaLoader(const OperandMaps& maps, const Matrix& matrix, Sharers sharers, bool streams)
      : maps_(maps),
        extent_(Tile::kMnMajor ? matrix.cols : matrix.rows),
        box_rows_(ClusterPlace::divided(Tile::kRows / kRowRuns, sharers.count)),
        first_row_(box_rows_ * sharers.own),
        ranks_(sharers.count > 1 ? sharers.ranks() : 0),
        streams_(streams) {}

  /// Turns to the job's tile, which starts at `origin` of D.
  __device__ void aim(const Job& job, u32 origin) {
    matrix_ = job.origin.matrix;
    terms_ = job.terms;
    origin_ = Tile::kIsB && kInterleaved ? 2 * origin : origin;
    // Only a cluster's tile can reach so far past the operand that a block has nothing of it.
    const int left = max(static_cast<int>(extent_ - origin_), 0);
    if constexpr (!Tile::kIsB && kGathers) {
      boxes_ = bytes_ = 0;
    } else if constexpr (Tile::kIsB ? kStacked : kGroupedM) {
      boxes_ = Tile::kPanels;
      bytes_ = sizeof(Tile);
    } else if constexpr (Tile::kMnMajor) {
      boxes_ = min((left + Tile::kPanelCols - 1u) / Tile::kPanelCols, Tile::kPanels);
      if (!kMulticasts && Tile::kPanels == 1) boxes_ = 1;
      bytes_ = min(boxes_ * Tile::kPanelCols, Tile::kCols) * Tile::kRows * sizeof(Input);
    } else {
      boxes_ = !kMulticasts || left > first_row_ ? Tile::kPanels : 0;
      bytes_ = min(left, Tile::kRows) * Tile::kCols * sizeof(Input);
      map_ = left < first_row_ + box_rows_ ? &maps_.rest : &maps_.whole;
    }
    settle(origin_);
    settle(bytes_);
  }

  /// What all the sharers bring to a stage.
  __device__ u32 tma_bytes() const { return bytes_; }

  /// One thread.
  __device__ void load(Tile& tile, u32 k_block, MBarrier full) const {
    streams_ ? load_as<true>(tile, k_block, full) : load_as<false>(tile, k_block, full);
  }

 private:
  // A gate's stacked halves are two runs of the tile's rows, or of its panels.
  static constexpr int kHalves = Tile::kIsB ? kHalvesOfB : 1;
  static constexpr int kRowRuns = Tile::kMnMajor ? 1 : kHalves;

  template <bool kStreams>
  __device__ void load_as(Tile& tile, u32 k_block, MBarrier full) const {
    const u32 to = shared_address(tile.bytes) + first_row_ * Tile::kRowBytes;
    if (ranks_ == 0) {
      for_each_box(k_block, [&](u32 panel, const TensorMap& map, Corner at) {
        load_box<kStreams>(to + panel, map, at, full);
      });
    } else {
      for_each_box(k_block, [&](u32 panel, const TensorMap& map, Corner at) {
        multicast_box<kStreams>(to + panel, map, at, full, ranks_);
      });
    }
  }

  template <class Visit>
  __device__ void for_each_box(u32 k_block, Visit visit) const {
    const u32 k = k_block * kTileK;
    Corner first = Tile::kMnMajor ? Corner{origin_, k, matrix_} : Corner{k, origin_, matrix_};
    if constexpr (kGroupedK) {
      // These maps have a matrix of kTileK rows that starts at every k. An expert's last box starts
      // above the first row, so that zeros take the place of the terms that are not its own.
      const u32 start = terms_.begin + k;
      first = {origin_, min(terms_.end - start, kTileK) - kTileK, start};
    }
    first.row += first_row_;
#pragma unroll
    for (u32 i = 0; i < Tile::kPanels && i < boxes_; ++i) {
      const bool is_narrow = (i + 1) * Tile::kPanelCols > Tile::kCols;
      Corner at{first.col + i * Tile::kPanelCols, first.row, first.matrix};
      if (Tile::kMnMajor && kHalves == 2 && 2 * i >= Tile::kPanels)
        at.col += extent_ / 2 - Tile::kCols / 2;
      visit(i * Tile::kPanelBytes, is_narrow ? maps_.rest : *map_, at);
      if constexpr (kRowRuns == 2) {
        at.row += extent_ / 2;
        visit(i * Tile::kPanelBytes + Tile::kPanelBytes / 2, *map_, at);
      }
    }
  }

  const OperandMaps& maps_;
  const TensorMap* map_ = &maps_.whole;
  u32 extent_, box_rows_, first_row_;
  u16 ranks_;
  bool streams_;
  u32 matrix_ = 0, origin_ = 0, boxes_ = 0, bytes_ = 0;
  KRange terms_{};
};

#if PACKED_B
/// Packed weights come in one box of units along k and strips, or one for each stacked half. No
/// other block shares them. The experts' strips follow one another.
template <>
class TmaLoader<TileX> {
 public:
  __device__ TmaLoader(const OperandMaps& maps, const Matrix& matrix, Sharers, bool streams)
      : map_(maps.whole), matrix_(matrix), streams_(streams) {}

  __device__ void aim(const Job& job, u32 origin) {
    strip_ = TileX::place_in(matrix_, origin, 0).row +
             (kGroupedM ? job.origin.matrix * matrix_.rows : 0);
  }
  __device__ u32 tma_bytes() const { return sizeof(TileX); }

  __device__ void load(TileX& tile, u32 k_block, MBarrier full) const {
#pragma unroll
    for (u32 half = 0; half < kHalvesOfB; ++half) {
      const u32 to = shared_address(&tile) + half * sizeof(TileX) / 2;
      const Corner at{0, k_block * (kTileK / kUnitK), strip_ + half * matrix_.rows / 2};
      streams_ ? load_box<true>(to, map_, at, full) : load_box<false>(to, map_, at, full);
    }
  }

 private:
  const TensorMap& map_;
  const Matrix& matrix_;
  bool streams_;
  u32 strip_ = 0;
};
#endif

/// A whole warpgroup reads a tile of X and writes it as TMA would have.
template <class Tile>
__device__ void load_directly(Tile& tile, const Matrix& x, u32 origin, u32 k_block) {
  constexpr int kBatch = kThreads <= 512 ? 8 : 4;
  const Corner first = Tile::place_in(x, origin, k_block);
  read_unaligned_tile<Tile::kRows, Tile::kCols, 128, kBatch>(
      x, first.row, first.col, threadIdx.x % 128, [&](u32 r, u32 c, uint4 chunk) {
        const u32 at = swizzled_offset<Tile::kRows, Tile::kRowBytes>(r, c * sizeof(Input));
        *reinterpret_cast<uint4*>(tile.bytes + at) = chunk;
      });
}

}  // namespace tilesmith
