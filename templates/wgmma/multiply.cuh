// What a consumer's loops over the stages of one tile share. Each is a `Multiplier`: its `issue`
// waits for, multiplies and frees each stage, and gives the store policy a turn after each. The
// last instructions may still run on return, so the caller can find its next tile before `finish`.
#pragma once

#include "wgmma/scales.cuh"

namespace tilesmith {

/// The part of a consumer's sums that holds its first kRows rows of D.
template <int kRows>
struct Extent {
  static constexpr int kBlocks = kSwap ? kRowBlocks : kRows / 64, kWidth = kSwap ? kRows : kTileY;
};
constexpr int kConsumerRows = row_of(64 * kRowBlocks, kTileY);

/// An expert's last tile is partly empty. So the loop is compiled for several extents, and the
/// smallest that has `rows` runs.
template <int kRows = kRowStep, class Run>
__device__ void with_extent(int rows, Run run) {
  if constexpr (kRows >= kConsumerRows) {
    run(Extent<kConsumerRows>{});
  } else if (rows <= kRows) {
    run(Extent<kRows>{});
  } else {
    with_extent<kRows + kRowStep>(rows, run);
  }
}

class StageReader {
 public:
  __device__ StageReader(const Settings& settings, const ClusterPlace& place, u32 x_in_tile)
      : ring_(settings), x_in_tile_(x_in_tile), place_(place) {}

  __device__ void skip(u32 stages) { ring_.skip(stages); }

  /// For a consumer that has none of an expert's rows. It leaves the tensor cores to the others.
  __device__ void pass_over(u32 blocks) {
#pragma unroll 1
    for (u32 block = 0; block < blocks; ++block, ring_.advance()) {
      ring_.wait_until_full();
      __syncwarp();
      free(ring_.stage());
    }
  }

  __device__ void finish(Sums& sums, u32 blocks) const {
    wgmma_wait<0>();
    if (blocks > 0) free(previous_);
#pragma unroll
    for (int i = 0; i < kRowBlocks; ++i) pin_registers(sums[i]);
  }

 protected:
  __device__ void wait_for_stage(u32 ahead = 0) const {
    Ring ring = ring_;
    if (ahead > 0) ring.advance(ahead);
    ring.wait_until_full();
    if constexpr (kGathers) fence_for_async_readers();
  }

  /// A descriptor of the first stage's tile, moved to the present stage and to (at, k).
  template <class Tile>
  __device__ u64 at(u64 first, u32 at, u32 k) const {
    return moved(first, ring_.stage() * (sizeof(Stage) / 16) + Tile::step_to(at, k));
  }

#if !PACKED_B
  /// One instruction, on the present stage's row block `block` from `k` on.
  template <int kWidth>
  __device__ void multiply(Accumulator (&sums)[kTileY / 2], int block, int k, bool add) const {
    wgmma<kMnMajorX, kMnMajorY>(reinterpret_cast<Accumulator(&)[kWidth / 2]>(sums),
                                at<TileX>(first_x_, x_of_block(block), k),
                                at<TileY>(first_y_, 0, k), add);
  }
#endif

  /// Tells every block that fills this stage that this warp is done with it.
  __device__ void free(u32 stage) const {
    const u32 lane = threadIdx.x % 32;
    if constexpr (kMulticasts) {
      if (lane < place_.sharers) Ring::empty(stage).arrive_in_block(place_.rank_at(0, 0) + lane);
    } else if (lane == 0) {
      Ring::empty(stage).arrive();
    }
  }

  Ring ring_;
  u32 previous_ = 0;  ///< The stage that the tensor cores may still read.
  const u32 x_in_tile_;
  const u64 first_y_ = shared->stages->y.descriptor();

 private:
#if !PACKED_B
  const u64 first_x_ = moved(shared->stages->x.descriptor(), TileX::step_to(x_in_tile_, 0));
#endif
  const ClusterPlace& place_;
};

}  // namespace tilesmith
