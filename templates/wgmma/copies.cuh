// What TMA cannot load comes through warps of its own, by cp.async: scales, and gathered rows of A.
#pragma once

#include "wgmma/arguments.cuh"

namespace tilesmith {

/// One thread's part in copying a tile of rows that are picked by index. It keeps to one column
/// and to every eighth row, so its place in the swizzle never changes.
template <class Tile>
class RowGatherer {
 public:
  __device__ RowGatherer(const Tile&, const Matrix& a, const Gather& gather, u32 thread,
                         u32 first_row, u32 end_row)
      : a_(a),
        col_(thread % 8 * kChunk),
        first_byte_(swizzled_offset<8, 128>(thread / 8, thread % 8 * 16)) {
#pragma unroll
    for (int i = 0; i < Tile::kRows / 8; ++i) {
      const u32 row = first_row + 8 * i + thread / 8;
      sources_[i] = row < end_row ? gather.source_of(row) : ~0u;
    }
  }

  __device__ void load(Tile& tile, u32 k_block) const {
#pragma unroll 1
    for (int panel = 0; panel < Tile::kPanels; ++panel) {
      const u32 col = k_block * kTileK + panel * Tile::kPanelCols + col_;
      const u32 rows = col < a_.cols ? a_.rows : 0;
      const char* const first = reinterpret_cast<const char*>(a_.data + col);
      u32 pitch = a_.ld * sizeof(Input);
      settle(pitch);  // Or every row's address would be kept from one stage to the next.
      char* const to = tile.bytes + panel * Tile::kPanelBytes + first_byte_;
#pragma unroll
      for (int i = 0; i < Tile::kRows / 8; ++i) {
        copy_async_or_zero(reinterpret_cast<uint4*>(to + 8 * i * 128),
                           reinterpret_cast<const uint4*>(first + u64{sources_[i]} * pitch),
                           sources_[i] < rows);
      }
    }
  }

 private:
  static_assert(Tile::kRowBytes == 128 && !Tile::kMnMajor && kCopyWarps == 2,
                "64 threads copy eight rows of the swizzle at a time");

  const Matrix& a_;
  u32 col_, first_byte_;
  u32 sources_[Tile::kRows / 8];
};

/// Every thread of the copying warps, for every stage of every job.
__device__ inline void copy_into_stages(const Arguments& arguments, Jobs& jobs, Job job,
                                        u32 thread) {
  Ring ring(arguments.settings);
  const Gather& gather = arguments.epilogue.gather;
  wait_for_previous_kernel();
  for (; job.exists; job = jobs.next()) {
#if GATHERS
    const RowGatherer rows(shared->stages->of_a(), (kSwap ? arguments.y : arguments.x).first,
                           gather, thread, row_of(job.origin.x, job.origin.y), job.origin.end_row);
#endif
#pragma unroll 1
    for (u32 block = job.work.k_begin; block < job.work.k_end; ++block, ring.advance()) {
      ring.wait_until_empty();
#if GATHERS
      rows.load(shared->stages[ring.stage()].of_a(), block);
#endif
      if (kScaleBytes > 0 && (kCopyWarps == 1 || thread < 32))
        scales_of(ring.stage()).fill(arguments.scales, gather, job.origin, block);
      Ring::full(ring.stage()).arrive_after_copies();
    }
  }
  commit_copies();
  wait_for_copies<0>();
}

}  // namespace tilesmith
