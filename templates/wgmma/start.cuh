// The start of a block. A lone warp takes several clocks for each instruction, so whatever comes
// before the first load shows in a small problem's time. Two consumer warps therefore set up the
// barriers while the producers find their tile, and everyone waits as late as possible.
#pragma once

#include "wgmma/schedule.cuh"
#include "wgmma/shared_memory.cuh"

namespace tilesmith {

constexpr u32 kSettingUpWarps = 2;
constexpr int kStartingThreads = 32 * kSettingUpWarps + kThreads - kConsumerThreads;

/// Among all the consumers. Numbers 1 to kConsumers are their warpgroups' own.
__device__ inline void sync_consumers() { sync_threads<kConsumers + 1, kConsumerThreads>(); }

/// Every consumer thread, after its store policy has set up any inbox.
__device__ inline void set_up_barriers(const ClusterPlace& place, u32 warp) {
  const bool sets_up = warp < kSettingUpWarps;
  if (sets_up && leads_warp()) {
    const u64* words = warp == 0 ? shared->barriers.full : shared->barriers.empty;
    constexpr u32 kFillers = 1 + 128 * kDirect + 32 * kCopyWarps;
    const u32 arrivals = warp == 0 ? kFillers : kTeamThreads / 32 * place.sharers;
#pragma unroll
    for (int stage = 0; stage < kMostStages; ++stage) barrier_at(words[stage]).init(arrivals);
    if (kAlternate) barrier_at(shared->barriers.turn[warp]).init(4);
  }
  if (sets_up || kStore == Store::cluster) fence_mbarrier_init();
  __syncwarp();
  if constexpr (kClustered) {
    arrive_in_cluster();
  } else if (sets_up) {
    arrive_at_barrier<0, kStartingThreads>();
  }
}

/// Every producer thread, first of all.
__device__ inline void producer_arrives() {
  if constexpr (kClustered) arrive_in_cluster();
}

/// These return when the barriers of every block of the cluster can be used.
__device__ inline void producer_awaits_barriers() {
  if constexpr (kClustered) {
    wait_for_cluster();
  } else {
    sync_threads<0, kStartingThreads>();
  }
}
__device__ inline void consumer_awaits_barriers() {
  if constexpr (kClustered) {
    wait_for_cluster();
  } else {
    sync_consumers();
  }
}

}  // namespace tilesmith
