// routing.h's kernels. nvcc builds them into PTX, so they need no NVRTC and run on any later card.
#include "cache/quantise/places.cuh"
#include "cache/routing/jobs.hpp"

namespace tilesmith::cache {

constexpr unsigned kWarpThreads = 32, kWholeWarp = ~0U;

__device__ unsigned warp_sum(unsigned value) {
  for (unsigned distance = 1; distance < kWarpThreads; distance *= 2)
    value += __shfl_xor_sync(kWholeWarp, value, distance);
  return value;
}

// A block takes one bucket and reads all the choices, so that no block waits for another. Each of
// its warps takes a run of them: first to count, and then to place those of the bucket.
extern "C" __global__ void __launch_bounds__(SortTokens::kMostWarps* kWarpThreads, 1)
    sort_tokens(SortTokens job) {
  constexpr unsigned kLoads = SortTokens::kLoadsInFlight, kStep = kLoads * kWarpThreads;
  constexpr unsigned kNoBucket = ~0U;
  const unsigned bucket = blockIdx.x, lane = threadIdx.x, warp = threadIdx.y, warps = blockDim.y;
  const unsigned run = (job.m + warps * kStep - 1) / (warps * kStep) * kStep;
  const unsigned begin = warp * run, end = min(begin + run, job.m);
  const auto load = [&](unsigned first, unsigned(&buckets)[kLoads]) {
#pragma unroll
    for (unsigned i = 0; i < kLoads; ++i) {
      // An unconditional load lets all of them be in flight together.
      const unsigned choice = first + i * kWarpThreads + lane;
      buckets[i] = job.bucket_of(min(choice, end - 1)) | (choice < end ? 0 : kNoBucket);
    }
  };

  unsigned buckets[kLoads], earlier = 0, own = 0;
  for (unsigned first = begin; first < end; first += kStep) {
    load(first, buckets);
#pragma unroll
    for (const unsigned found : buckets) {
      earlier += found < bucket;
      own += found == bucket;
    }
  }
  __shared__ unsigned earlier_of[SortTokens::kMostWarps], own_of[SortTokens::kMostWarps];
  earlier = warp_sum(earlier);
  own = warp_sum(own);
  if (lane == 0) {
    earlier_of[warp] = earlier;
    own_of[warp] = own;
  }
  __syncthreads();
  unsigned row = warp_sum((lane < warps ? earlier_of[lane] : 0) + (lane < warp ? own_of[lane] : 0));
  const unsigned end_row = row + own;
  if (warp == warps - 1 && lane == 0 && bucket < job.experts) job.offsets[bucket] = end_row;

  for (unsigned first = begin; first < end && row < end_row; first += kStep) {
    load(first, buckets);
#pragma unroll
    for (unsigned i = 0; i < kLoads; ++i) {
      const unsigned lanes = __ballot_sync(kWholeWarp, buckets[i] == bucket);
      if (buckets[i] == bucket)
        job.place(first + i * kWarpThreads + lane, bucket,
                  row + __popc(lanes & ((1U << lane) - 1)));
      row += __popc(lanes);
    }
  }
}

// Without the bounds, the compiler saves registers by making the loads wait for each other.
extern "C" {
__global__ void __launch_bounds__(256, 4) combine_f16(CombineRows<jit::DType::f16> job) {
  for_own_places(job, job);
}
__global__ void __launch_bounds__(256, 4) combine_bf16(CombineRows<jit::DType::bf16> job) {
  for_own_places(job, job);
}
__global__ void __launch_bounds__(256, 4) combine_f32(CombineRows<jit::DType::f32> job) {
  for_own_places(job, job);
}
}

}  // namespace tilesmith::cache
