// The experts' shares of the rows or of k. One warp works them out as its block starts.
#pragma once

#include "wgmma/shared_memory.cuh"

namespace tilesmith {

struct Routing {
  ExpertOffsets offsets;  ///< Without experts, only its limit counts.
  u32 evens_waves;        ///< Leave workers idle, so that the last wave is as full as the others.
};

/// Every thread of the block, before it looks for a job. A tile has `tile_rows` rows of D.
__device__ inline void share_out(const ExpertOffsets& offsets, u32 tile_rows, bool works_out) {
  if constexpr (kGrouped) {
    if (works_out) {
      wait_for_previous_kernel();
      offsets.for_each_share(tile_rows, [](const ExpertShare& share) {
        shared->share_ends[share.expert] = {share.end, share.end_tile};
      });
    }
    __syncwarp();
    sync_threads<kConsumers + 2, kThreads>();
  }
}

__device__ inline ExpertShare share_of(u32 expert) {
  const ShareEnd before = expert == 0 ? ShareEnd{} : shared->share_ends[expert - 1];
  const ShareEnd own = shared->share_ends[expert];
  return {expert, before.line, own.line, before.tile, own.tile};
}

/// The share that has `tile`, where `across` tiles lie side by side on the same rows.
__device__ inline ExpertShare share_with(u32 tile, u32 across, u32 experts) {
  u32 expert = 0;
#pragma unroll
  for (u32 step = kMostExperts / 2; step > 0; step /= 2) {
    const u32 last = expert + step - 1;
    if (last < experts && shared->share_ends[last].tile * across <= tile) expert += step;
  }
  return share_of(expert);
}

}  // namespace tilesmith
