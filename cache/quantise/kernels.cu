// The jobs as kernels. nvcc builds them into PTX, so they need no NVRTC and run on any later card.
#include "cache/quantise/activation_jobs.hpp"
#include "cache/quantise/places.cuh"
#include "cache/quantise/weight_jobs.hpp"

namespace tilesmith::cache {

template <jit::DType kType>
__device__ void quantise(const Quantise<kType>& job) {
  constexpr int kThreads = Quantise<kType>::kGroupThreads;
  // Other groups of the warp may lie past the end of the row.
  const unsigned own_group = ((1U << kThreads) - 1) << (threadIdx.x / kThreads * kThreads);
  for_own_places(job, [&](std::int64_t row, unsigned place) {
    const auto share = job.load(row, place);
    std::uint32_t largest = share.largest;
    for (int distance = 1; distance < kThreads; distance *= 2)
      largest = max(largest, __shfl_xor_sync(own_group, largest, distance));
    job.store(row, place, share, largest);
  });
}

extern "C" {
__global__ void reorder(Reorder job) { for_own_places(job, job); }
__global__ void name_groups(NameGroups job) { for_own_places(job, job); }
__global__ void gather(Gather job) { for_own_places(job, job); }
__global__ void quantise_f16(Quantise<jit::DType::f16> job) { quantise(job); }
__global__ void quantise_bf16(Quantise<jit::DType::bf16> job) { quantise(job); }
}

}  // namespace tilesmith::cache
