// A consumer's loop over the stages of one tile: wait, multiply, free.
#pragma once

#include "wgmma/schedule.cuh"
#include "wgmma/shared_memory.cuh"

namespace tilesmith {

/// `issue` goes through a tile's stages and gives the store policy a turn after each. The last
/// instructions may still run on return, so the caller can find its next tile before `finish`.
class Multiplier {
 public:
  __device__ Multiplier(const Settings& settings, const ClusterPlace& place, u32 x_in_tile)
      : ring_(settings),
        place_(place),
        first_x_(moved(shared->stages->x.descriptor(), TileX::step_to(x_in_tile, 0))),
        first_y_(shared->stages->y.descriptor()) {}

  __device__ void skip(u32 stages) { ring_.skip(stages); }

#if defined(TILESMITH_INPUT_E4M3) || defined(TILESMITH_INPUT_E5M2)
  /// The tensor cores keep about 14 bits of an fp8 sum, so every 128 of k go into `sums` in true
  /// f32. While one consumer adds, another has the tensor cores.
  template <class StorePolicy>
  __device__ void issue(Sums& sums, u32 blocks, StorePolicy& store) {
    constexpr int kRun = 128, kParts = kTileK / kRun * kRowBlocks;
#pragma unroll
    for (int i = 0; i < kRowBlocks * kTileY / 2; ++i) sums[i / (kTileY / 2)][i % (kTileY / 2)] = 0;
    float runs[kRuns][kTileY / 2] = {};
#pragma unroll 1
    for (u32 block = 0; block < blocks; ++block, ring_.advance()) {
      ring_.wait_until_full();
#pragma unroll
      for (int part = 1 - kRuns; part < kParts; ++part) {
        const int ahead = part + kRuns - 1;
        if (ahead < kParts) {
          pin_registers(runs[ahead % kRuns]);
          wgmma_begin();
#pragma unroll
          for (int k = 0; k < kRun; k += kWgmmaK)
            multiply(runs[ahead % kRuns], ahead % kRowBlocks, ahead / kRowBlocks * kRun + k, k > 0);
          wgmma_commit();
        }
        if (part < 0) continue;
        ahead < kParts ? wgmma_wait<kRuns - 1>() : wgmma_wait<0>();
        pin_registers(runs[part % kRuns]);
        if (part + 1 == kParts) free(ring_.stage());
#pragma unroll
        for (int j = 0; j < kTileY / 2; ++j) sums[part % kRowBlocks][j] += runs[part % kRuns][j];
      }
      store.between_stages();
    }
  }

  __device__ void finish(Sums&, u32) const {}
#else
  /// Frees each stage while the next is in the tensor cores.
  template <class StorePolicy>
  __device__ void issue(Sums& sums, u32 blocks, StorePolicy& store) {
#pragma unroll 1
    for (u32 block = 0; block < blocks; ++block, ring_.advance()) {
      ring_.wait_until_full();
      wgmma_begin();
#pragma unroll
      for (int k = 0; k < kTileK; k += kWgmmaK) {
#pragma unroll
        for (int i = 0; i < kRowBlocks; ++i) multiply(sums[i], i, k, block > 0 || k > 0);
        // Issuing blocks while the tensor cores are busy, so a wait after the whole stage would
        // hold the previous one for most of this one's time.
        if (k == 0) {
          wgmma_commit();
          wgmma_wait<1>();
          if (block > 0) free(previous_);
        }
      }
      wgmma_commit();
      previous_ = ring_.stage();
      store.between_stages();
    }
  }

  __device__ void finish(Sums& sums, u32 blocks) const {
    wgmma_wait<0>();
    if (blocks > 0) free(previous_);
#pragma unroll
    for (int i = 0; i < kRowBlocks; ++i) pin_registers(sums[i]);
  }
#endif

 private:
  /// One instruction, on the present stage's row block `block` from `k` on.
  __device__ void multiply(Accumulator (&sums)[kTileY / 2], int block, int k, bool add) const {
    const u32 to_stage = ring_.stage() * (sizeof(Stage) / 16);
    wgmma<kMnMajorX, kMnMajorY>(sums, moved(first_x_, to_stage + TileX::step_to(block * 64, k)),
                                moved(first_y_, to_stage + TileY::step_to(0, k)), add);
  }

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
  const ClusterPlace& place_;
  u64 first_x_, first_y_;
  [[maybe_unused]] u32 previous_ = 0;
};

}  // namespace tilesmith
