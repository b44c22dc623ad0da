// The producers fill the stages in turn. Each is one thread, or with direct loads, a warpgroup.
#pragma once

#include "wgmma/copies.cuh"
#include "wgmma/start.cuh"

namespace tilesmith {

class Producer {
 public:
  __device__ Producer(const Arguments& arguments, const Maps& maps, const ClusterPlace& place)
      : settings_(arguments.settings),
        matrix_x_(arguments.x.first),
        x_(maps.x, arguments.x.first,
           {place.y, place.size_y, place.rank_at(place.x, 0), place.size_x}, settings_.streams_x),
        y_(maps.y, arguments.y.first, {place.x, place.size_x, place.rank_at(0, place.y), 1},
           settings_.streams_y),
        ring_(settings_) {}

  __device__ void aim(const Job& job) {
    x_.aim(job, job.origin.x);
    y_.aim(job, job.origin.y);
  }

  /// It has been aimed at `job`.
  __device__ void run(Jobs& jobs, Job job, u32 number) {
    ring_.advance(number);
    u32 others_first = number;  // Stages that come before this producer's next.
    wait_for_previous_kernel();
    for (;;) {
      const u32 k_end = job.work.k_end;
      const u32 release_at = job.is_last ? k_end - min(settings_.release_lead, k_end) : ~0u;
      u32 block = job.work.k_begin + others_first;
#pragma unroll 1
      for (; block < k_end; block += kProducers, ring_.advance(kProducers)) {
        if (block >= release_at) release_next_kernel();
        fill_stage(shared->stages[ring_.stage()], job, block);
      }
      others_first = block - k_end;
      if (job.is_last) break;
      job = jobs.next();
      aim(job);
    }
    if (settings_.releases) release_next_kernel();

      // Other blocks' consumers arrive on this block's barriers, so it stays until they have.
#pragma unroll 1
    for (u32 i = others_first; kMulticasts && i < settings_.stages; i += kProducers) {
      ring_.wait_until_empty();
      ring_.advance(kProducers);
    }
  }

 private:
  __device__ void fill_stage(auto& stage, const Job& job, u32 block) {
    const MBarrier full = Ring::full(ring_.stage());
    if constexpr (kDirect) {
      const u32 ahead = block + settings_.prefetch_blocks;
      prefetch_blocks<TileX, 128, 64>(matrix_x_, job.origin.x, ahead,
                                      min(ahead + 1, job.work.k_end), 1);
      ring_.wait_until_empty();
      if (leads_warpgroup(warp_index())) {
        full.arrive_expecting(y_.tma_bytes());
        y_.load(stage.y, block, full);
      }
      load_directly(stage.x, matrix_x_, job.origin.x, block);
      fence_for_async_readers();
      full.arrive();
    } else {
      ring_.wait_until_empty();
      full.arrive_expecting(x_.tma_bytes() + y_.tma_bytes());
      x_.load(stage.x, block, full);
      y_.load(stage.y, block, full);
    }
  }

  const Settings& settings_;
  const Matrix& matrix_x_;
  TmaLoader<TileX> x_;
  TmaLoader<TileY> y_;
  Ring ring_;
};

/// Every thread behind the consumers.
__device__ inline void produce(const Arguments& arguments, const Maps& maps, u32 warp) {
  const u32 number = (warp - 4 * kConsumers) / (kDirect ? 4 : 1);
  producer_arrives();
  if (number == 0 && arguments.plan.k_blocks > 0 && leads_warp()) {
    if (!kDirect && (kSwap || !kGathers)) prefetch_map(maps.x.whole);
    if (!kSwap || !kGathers) prefetch_map(maps.y.whole);
    if (arguments.settings.has_rest_x) prefetch_map(maps.x.rest);
    if (arguments.settings.has_rest_y) prefetch_map(maps.y.rest);
  }
  const ClusterPlace place(arguments.settings);
  share_out(arguments.routing.offsets, place.tile_rows(), false);
  Jobs jobs(arguments.plan, arguments.routing, place);
  const Job job = jobs.first();
  Producer producer(arguments, maps, place);
  producer.aim(job);
  producer_awaits_barriers();
  if (kDirect || (number < kProducers && leads_warp())) {
    producer.run(jobs, job, kProducers > 1 ? number : 0);
  } else if (kCopyWarps > 0 && number >= kProducers && number < kProducers + kCopyWarps) {
    copy_into_stages(arguments, jobs, job, threadIdx.x - kConsumerThreads - 32 * kProducers);
  }
}

}  // namespace tilesmith
