// Scales along k reach a stage through a warp of their own. They are too few for TMA, and need not
// be aligned for it.
#pragma once

#include "wgmma/schedule.cuh"
#include "wgmma/shared_memory.cuh"

namespace tilesmith {

/// Packed weights' scales and zero points; or for block-scaled fp8, the scales of X and of Y.
struct ScaleTables {
  ScaleTable first, second;
};

/// One operand's f32 scales for each 128 of a k block.
template <int kExtent, Scale kKind>
struct LineScales {
  static constexpr bool kBlocks = kKind == Scale::block128;
  static constexpr int kSpan = kBlocks ? gcd(kExtent, 128) : 1;  ///< Lines that share one.
  static constexpr int kCount = kExtent / kSpan, kDepth = ceil_div(kTileK, 128);

  alignas(8) float at[kDepth][kCount];

  /// A whole warp starts the copies, with zeros beyond the operand.
  __device__ void load(const ScaleTable& from, u32 origin, u32 k_block) {
#pragma unroll
    for (u32 round = 0; round < kDepth * kCount; round += 32) {
      const u32 i = round + threadIdx.x % 32;
      if (i >= kDepth * kCount) break;
      const u32 group = k_block * kDepth + i / kCount, line = origin + i % kCount * kSpan;
      copy_async_or_zero(at[0] + i, from.at<kKind>(line, group),
                         line < from.lines && group < from.groups);
    }
  }
};

#if PACKED_B
struct StageScales : GroupTile<kTileX / 16, kTileK> {
  __device__ void fill(const ScaleTables& from, TilePlace origin, u32 k_block) {
    load<32>(from.first, from.second, origin.x, k_block * kTileK, threadIdx.x % 32);
  }
};
#else
struct StageScales {
  LineScales<kTileX, kSwap ? kScaleB : kScaleA> x;
  LineScales<kTileY, kSwap ? kScaleA : kScaleB> y;

  __device__ void fill(const ScaleTables& from, TilePlace origin, u32 k_block) {
    x.load(from.first, origin.x, k_block);
    y.load(from.second, origin.y, k_block);
  }
};
#endif
static_assert(kScaleBytes == 0 || sizeof(StageScales) <= kScaleBytes,
              "the launch plan must leave a stage room for its scales");

/// They are a stage's last bytes.
__device__ inline StageScales& scales_of(u32 stage) {
  return *reinterpret_cast<StageScales*>(reinterpret_cast<char*>(shared->stages + stage + 1) -
                                         kScaleBytes);
}

/// The whole warp, for every stage of every job.
__device__ inline void load_scales(const ScaleTables& tables, const Settings& settings, Jobs& jobs,
                                   Job job) {
  Ring ring(settings);
  wait_for_previous_kernel();
  for (; job.exists; job = jobs.next()) {
#pragma unroll 1
    for (u32 block = job.work.k_begin; block < job.work.k_end; ++block, ring.advance()) {
      ring.wait_until_empty();
      scales_of(ring.stage()).fill(tables, job.origin, block);
      Ring::full(ring.stage()).arrive_after_copies();
    }
  }
  commit_copies();
  wait_for_copies<0>();
}

}  // namespace tilesmith
