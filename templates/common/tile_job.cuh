// What the block of one tile works on, with or without experts. The strategy includes
// common/tile_job.yaml.
#pragma once

#include "common/epilogue.cuh"
#include "common/matrix.cuh"
#include "common/scheduler.cuh"

namespace tilesmith {

struct TileJob {
  u32 row, col;  ///< Its corner. With a gate, columns count each of D's twice.
  u32 end_row;   ///< Rows from here on are another expert's, or outside D.
  KRange range;
  u32 matrix;      ///< Of the batch, or of D if the experts divide k.
  u32 expert = 0;  ///< Whose rows these are.

  /// The grid has tiles for the routing that needs the most.
  __device__ bool is_spare() const { return kGroupedM && row >= end_row; }

  __device__ Matrix of_a(const Matrices& a) const {
    Matrix own = a[matrix];
    if constexpr (kGroupedM && !kGathers) own.rows = end_row;
    return own;
  }
  __device__ Matrix of_b(const Matrices& b) const { return b[kGroupedM ? expert : matrix]; }
  __device__ Epilogue of_d(const Epilogue& epilogue) const {
    return epilogue.with_scalars().of_expert(expert, end_row);
  }

  /// Gives the row of A for a row of D. One that is outside A stands for zeros.
  __device__ auto row_sources(const Gather& gather) const {
    return [gather, end = end_row](u32 row) { return row < end ? gather.source_of(row) : ~0u; };
  }
};

/// The launch argument `tile_jobs`. Each expert's rows start a new row of tiles.
template <int kTileM, int kTileN>
struct TileJobs {
  BandOrder order;
  ExpertOffsets offsets;
  u32 m;

  /// Whole warps call this. `range` is the block's part of k, unless the experts divide that.
  __device__ TileJob job(u32 tile, KRange range) const {
    const TilePlace place = order.place(tile);
    TileJob job{place.x * kTileM, place.y * kTileN, m, range, place.matrix};
    // That kernel may be the router, which writes the offsets and the indices.
    if constexpr (kGroupedM || kGroupedK || kGathers) wait_for_previous_kernel();
    if constexpr (kGroupedM) {
      const ExpertShare share = share_where(
          [&](const ExpertShare& s) { return s.first_tile <= place.x && place.x < s.end_tile; });
      job.row = share.begin + (place.x - share.first_tile) * kTileM;
      job.end_row = share.end;
      job.expert = share.expert;
    } else if constexpr (kGroupedK) {
      const ExpertShare share =
          share_where([&](const ExpertShare& s) { return s.expert == place.matrix; });
      job.range = {share.begin, share.end};
    }
    return job;
  }

 private:
  /// The share that is wanted, in every lane; or an empty one.
  template <class Wanted>
  __device__ ExpertShare share_where(Wanted wanted) const {
    ExpertShare own{};
    offsets.for_each_share(kTileM, [&](const ExpertShare& share) {
      if (wanted(share)) own = share;
    });
    const int finder = max(__ffs(__ballot_sync(~0u, own.end > own.begin)) - 1, 0);
    const auto found = [&](u32 value) { return __shfl_sync(~0u, value, finder); };
    return {found(own.expert), found(own.begin), found(own.end), found(own.first_tile),
            found(own.end_tile)};
  }
};

}  // namespace tilesmith
