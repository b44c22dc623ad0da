// A stage's scales along k. They are too few for TMA, and need not be aligned for it.
#pragma once

#include "wgmma/schedule.cuh"
#include "wgmma/shared_memory.cuh"

namespace tilesmith {

/// Packed weights' scales and zero points; or for block-scaled fp8, the scales of X and of Y.
struct ScaleTables {
  ScaleTable first, second;
};

/// One operand's f32 scales for each 128 of a k block.
template <int kExtent, bool kIsB>
struct LineScales {
  static constexpr Scale kKind = kIsB ? kScaleB : kScaleA;
  static constexpr bool kBlocks = kKind == Scale::block128;
  static constexpr int kSpan =
      kBlocks ? gcd(kExtent / (kIsB ? kHalvesOfB : 1), 128) : 1;  ///< Lines that share one.
  static constexpr int kCount = kExtent / kSpan, kDepth = ceil_div(kTileK, 128);

  alignas(8) float at[kDepth][kCount];

  /// A whole warp starts the copies, with zeros beyond the operand.
  __device__ void load(ScaleTable from, const Gather& gather, const Origin& tile, u32 origin,
                       u32 k_block) {
    if (kIsB && kGroupedM)
      from.data = from.at<kKind>(0, 0) + u64{tile.matrix} * from.groups *
                                             (kBlocks ? ceil_div(from.lines, 128) : from.lines);
#pragma unroll
    for (u32 round = 0; round < kDepth * kCount; round += 32) {
      const u32 i = round + threadIdx.x % 32;
      if (i >= kDepth * kCount) break;
      const u32 group = k_block * kDepth + i / kCount, place = i % kCount * kSpan;
      u32 line = kIsB ? column_of_b<kExtent>(origin, place, from.lines) : origin + place;
      if (!kIsB && kGathers) line = line < tile.end_row ? gather.source_of(line) : ~0u;
      copy_async_or_zero(at[0] + i, from.at<kKind>(line, group),
                         line < from.lines && group < from.groups);
    }
  }
};

#if PACKED_B
struct StageScales {
  GroupTile<kTileX / 16 / kHalvesOfB, kTileK> halves[kHalvesOfB];

  /// The experts' columns follow one another.
  __device__ void fill(ScaleTables from, const Gather&, const Origin& origin, u32 k_block) {
    const u32 columns = from.first.lines, before = kGroupedM ? origin.matrix * columns : 0;
    from.first.lines = from.second.lines = before + columns;
#pragma unroll
    for (int half = 0; half < kHalvesOfB; ++half) {
      halves[half].load<32>(from.first, from.second,
                            before + column_of_b<kTileX>(origin.x, half * kOutX, columns),
                            k_block * kTileK, threadIdx.x % 32);
    }
  }
};
#else
struct StageScales {
  LineScales<kTileX, kSwap> x;
  LineScales<kTileY, !kSwap> y;

  __device__ void fill(const ScaleTables& from, const Gather& gather, const Origin& origin,
                       u32 k_block) {
    x.load(from.first, gather, origin, origin.x, k_block);
    y.load(from.second, gather, origin, origin.y, k_block);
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

}  // namespace tilesmith
