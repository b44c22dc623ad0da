// A consumer's loop over the stages of one tile.
#pragma once

#include "wgmma/layout.cuh"

namespace tilesmith {

/// A consumer's view of the ring.
class Stages {
 public:
  __device__ Stages(const Ring& ring, u32 x_in_tile, const ClusterPlace& place)
      : place_(place),
        first_x_(TileX::descriptor(ring.first_address() + TileX::step_to(x_in_tile, 0) * 16)),
        first_y_(TileY::descriptor(ring.first_address() + TileX::kBytes)) {}

  /// Issues one instruction, on the stage's row block `block` from `k` on.
  __device__ void issue(Accumulator (&sums)[TILE_Y / 2], u32 stage, int block, int k,
                        bool add) const {
    const u32 to_stage = stage * (kStageBytes / 16);
    wgmma<TileX::kMnMajor, TileY::kMnMajor>(
        sums, moved(first_x_, to_stage + TileX::step_to(block * 64, k)),
        moved(first_y_, to_stage + TileY::step_to(0, k)), add);
  }

  /// Tells every block that fills this stage that this warp is done with it.
  __device__ void free(u32 stage) const {
    const u32 lane = threadIdx.x % 32;
    if (lane < place_.sharers) Ring::empty(stage).arrive_in_block(place_.first_sharer + lane);
  }

 private:
  const ClusterPlace& place_;
  u64 first_x_, first_y_;
};

#if defined(TILESMITH_INPUT_E4M3) || defined(TILESMITH_INPUT_E5M2)

/// The tensor cores keep about 14 bits of an fp8 sum, so every 128 of k go into `sums` in true f32.
/// While one consumer adds, another has the tensor cores.
template <class AfterIssue, class AfterLastIssue>
__device__ void multiply_stages(Sums& sums, Ring& ring, u32 blocks, const Stages& stages,
                                AfterIssue after_issue, AfterLastIssue after_last_issue) {
  constexpr int kRun = 128;
#pragma unroll
  for (int i = 0; i < kRowBlocks * TILE_Y / 2; ++i) sums[i / (TILE_Y / 2)][i % (TILE_Y / 2)] = 0;
  float run[TILE_Y / 2] = {};
#pragma unroll 1
  for (u32 block = 0; block < blocks; ++block, ring.advance()) {
    ring.wait_until_full();
#pragma unroll
    for (int part = 0; part < TILE_K / kRun * kRowBlocks; ++part) {
      const int i = part % kRowBlocks, first_k = part / kRowBlocks * kRun;
      pin_registers(run);
      wgmma_begin();
#pragma unroll
      for (int k = 0; k < kRun; k += kWgmmaK)
        stages.issue(run, ring.stage(), i, first_k + k, k > 0);
      wgmma_commit();
      wgmma_wait<0>();
      pin_registers(run);
      if (part + 1 == TILE_K / kRun * kRowBlocks) stages.free(ring.stage());
#pragma unroll
      for (int j = 0; j < TILE_Y / 2; ++j) sums[i][j] += run[j];
    }
    after_issue();
  }
  after_last_issue();
}

#else

/// Multiplies `blocks` stages into `sums`, freeing each while the next is in the tensor cores.
template <class AfterIssue, class AfterLastIssue>
__device__ void multiply_stages(Sums& sums, Ring& ring, u32 blocks, const Stages& stages,
                                AfterIssue after_issue, AfterLastIssue after_last_issue) {
  u32 previous = 0;
#pragma unroll 1
  for (u32 block = 0; block < blocks; ++block, ring.advance()) {
    ring.wait_until_full();
    wgmma_begin();
#pragma unroll
    for (int k = 0; k < TILE_K; k += kWgmmaK) {
#pragma unroll
      for (int i = 0; i < kRowBlocks; ++i)
        stages.issue(sums[i], ring.stage(), i, k, block > 0 || k > 0);
      // Issuing blocks while the tensor cores are busy, so a wait after the whole stage would
      // hold the previous one for most of this one's time.
      if (k == 0) {
        wgmma_commit();
        wgmma_wait<1>();
        if (block > 0) stages.free(previous);
      }
    }
    wgmma_commit();
    previous = ring.stage();
    after_issue();
  }
  after_last_issue();
  wgmma_wait<0>();
  if (blocks > 0) stages.free(previous);
#pragma unroll
  for (int i = 0; i < kRowBlocks; ++i) pin_registers(sums[i]);
}

#endif

}  // namespace tilesmith
