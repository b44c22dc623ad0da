// The loop for operands that the tensor cores take from the stages as they are.
#pragma once

#include "wgmma/multiply.cuh"

namespace tilesmith {

class Multiplier : public StageReader {
 public:
  using StageReader::StageReader;

  /// Frees each stage while the next is in the tensor cores.
  template <class Extent, class StorePolicy>
  __device__ void issue(Sums& sums, Extent, u32 blocks, StorePolicy& store) {
#pragma unroll 1
    for (u32 block = 0; block < blocks; ++block, ring_.advance()) {
      wait_for_stage();
      wgmma_begin();
#pragma unroll
      for (int k = 0; k < kTileK; k += kWgmmaK) {
#pragma unroll
        for (int i = 0; i < Extent::kBlocks; ++i)
          multiply<Extent::kWidth>(sums[i], i, k, block > 0 || k > 0);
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
};

}  // namespace tilesmith
