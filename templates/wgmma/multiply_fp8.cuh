// The loop for fp8. The tensor cores keep about 14 bits of a sum, so every run of 128 k goes into
// the true f32 sums, with its scales if there are any. Meanwhile the tensor cores have another
// consumer's run, or with `kRuns` = 2 this one's next.
#pragma once

#include "wgmma/multiply.cuh"

namespace tilesmith {

/// A thread's factors for one run of one row block. Few are read at once, before the run has ended.
class RunScales {
  using X = decltype(StageScales::x);
  using Y = decltype(StageScales::y);

 public:
  static constexpr bool kReadsLate = kBlockScaled && Y::kCount > 1;

  __device__ RunScales(const StageScales& scales, int run, u32 first_x) : y_(scales.y.at[run]) {
    if constexpr (!kBlockScaled) return;
    const u32 row = X::kBlocks ? 0 : threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4;
    const float* x = scales.x.at[run] + first_x / X::kSpan + row;
    const float common = kReadsLate ? 1 : y_[0];
    x_[0] = x[0] * common;
    x_[1] = x[X::kBlocks ? 0 : 8] * common;
  }

  __device__ float of_sum(int i) const {
    const float x = x_[i / 2 % 2];
    if constexpr (!kReadsLate) return x;
    if constexpr (Y::kBlocks) return x * y_[i / 4 * 8 / Y::kSpan];
    return x * reinterpret_cast<const Vector<float, 2>*>(y_)[i / 4 * 4 + threadIdx.x % 4].at[i % 2];
  }

 private:
  float x_[2] = {1, 1};
  const float* y_;
};

class Multiplier : public StageReader {
 public:
  using StageReader::StageReader;

  template <class Extent, class StorePolicy>
  __device__ void issue(Sums& sums, Extent, u32 blocks, StorePolicy& store) {
    constexpr int kBlocks = Extent::kBlocks, kParts = kTileK / kRunK * kBlocks;
    if constexpr (kStore != Store::late) {
#pragma unroll
      for (int i = 0; i < kRowBlocks * kTileY / 2; ++i)
        sums[i / (kTileY / 2)][i % (kTileY / 2)] = 0;
    }
    Run runs[kRuns] = {};
    if (kWaitsAhead && blocks > 0) wait_for_stage();
#pragma unroll 1
    for (u32 block = 0; block < blocks; ++block, ring_.advance()) {
      if (!kWaitsAhead) wait_for_stage();
#pragma unroll
      for (int part = 1 - kRuns; part < kParts; ++part) {
        const int ahead = part + kRuns - 1;
        if (ahead < kParts)
          start<Extent::kWidth>(runs[ahead % kRuns], ahead % kBlocks, ahead / kBlocks);
        if (part < 0) continue;
        if constexpr (kStore == Store::late) {
          if (part < kBlocks) store.vacate(sums, part);
        }
        const RunScales scales(scales_of(ring_.stage()), part / kBlocks,
                               x_in_tile_ + x_of_block(part % kBlocks));
        if (kWaitsAhead && part + 1 == kParts && block + 1 < blocks) wait_for_stage(1);
        ahead < kParts ? wgmma_wait<kRuns - 1>() : wgmma_wait<0>();
        pin_registers(runs[part % kRuns]);
        if (part + 1 == kParts && !RunScales::kReadsLate) free_whole_warp();
#pragma unroll
        for (int j = 0; j < Extent::kWidth / 2; ++j) {
          float& sum = sums[part % kBlocks][j];
          sum = fmaf(runs[part % kRuns][j], scales.of_sum(j), sum);
        }
      }
      if constexpr (RunScales::kReadsLate) free_whole_warp();
      store.between_stages();
    }
  }

  __device__ void finish(Sums&, u32) const {}

 private:
  using Run = float[kTileY / 2];
  static constexpr int kRunK = 128;
  /// A large tile has no second run, so all that lies between two runs stops its part of the tensor
  /// cores' work. It waits for the next stage during a run, though that may hold this one longer.
  static constexpr bool kWaitsAhead = kRuns == 1 && kRowBlocks > 1;

  template <int kWidth>
  __device__ void start(Run& run, int block, int run_of_stage) const {
    pin_registers(run);
    wgmma_begin();
#pragma unroll
    for (int k = 0; k < kRunK; k += kWgmmaK)
      multiply<kWidth>(run, block, run_of_stage * kRunK + k, k > 0);
    wgmma_commit();
  }

  /// One lane frees the stage, so the others must have read their scales.
  __device__ void free_whole_warp() const {
    if constexpr (kBlockScaled) __syncwarp();
    free(ring_.stage());
  }
};

}  // namespace tilesmith
