// The loop for packed weights. They are unpacked into the instruction's register operand, one batch
// of steps while the tensor cores have the one before, and never return to shared memory.
#pragma once

#include "wgmma/multiply.cuh"

namespace tilesmith {

class Multiplier : public StageReader {
 public:
  using StageReader::StageReader;

  template <class Extent, class StorePolicy>
  __device__ void issue(Sums& sums, Extent, u32 blocks, StorePolicy& store) {
#pragma unroll
    for (auto& block : sums) {
#pragma unroll
      for (float& sum : block) sum = 0;
      pin_registers(block);
    }
#pragma unroll 1
    for (u32 block = 0; block < blocks; ++block, ring_.advance()) {
      wait_for_stage();
      Parts parts;
#pragma unroll
      for (int i = 0; i < kRowBlocks; ++i) {
        const u32 half = i / kOutBlocks;
        const u32 of_d = x_in_tile_ / 16 + i % kOutBlocks * 4 + threadIdx.x / 32 % 4;
        const u32 strip = kInterleaved ? 2 * of_d + half : of_d + half * kOutX / 16;
        parts[i].read(shared->stages[ring_.stage()].x.strips[strip],
                      scales_of(ring_.stage()).halves[kStacked ? half : 0], kStacked ? of_d : strip,
                      0);
      }
#pragma unroll
      for (int step = 0; step < kTileK / 16; step += kUnpackedSteps) {
        start(sums, parts, step);
        wgmma_wait<1>();
        if (step == 0 && block > 0) free(previous_);
      }
      previous_ = ring_.stage();
      store.between_stages();
    }
  }

 private:
  using Parts = StripPart<kTileK>[kRowBlocks];
  static_assert(kTileK / 16 >= 2 * kUnpackedSteps,
                "a batch must not reuse the registers of the one that the tensor cores still read");

  __device__ void start(Sums& sums, const Parts& parts, int first_step) const {
    u32 fragments[kUnpackedSteps * kRowBlocks][4];
#pragma unroll
    for (int i = 0; i < kUnpackedSteps * kRowBlocks; ++i) {
      parts[i % kRowBlocks].unpack(fragments[i], first_step + i / kRowBlocks);
#pragma unroll
      for (u32& pair : fragments[i]) settle(pair);
    }
    wgmma_begin();
#pragma unroll
    for (int i = 0; i < kUnpackedSteps * kRowBlocks; ++i) {
      wgmma(sums[i % kRowBlocks], fragments[i],
            at<TileY>(first_y_, 0, 16 * (first_step + i / kRowBlocks)));
    }
    wgmma_commit();
  }
};

}  // namespace tilesmith
