// A gate needs the two sums of an element of D in one thread. Stacked halves are loaded so that
// they are; interleaved ones trade places between the lanes of a warp.
#pragma once

#include "wgmma/config.cuh"

namespace tilesmith {

/// From a sum of the gate's first half to its partner in the second, counted through all of `Sums`.
constexpr int kToPartner = kSwap ? kOutBlocks * kTileY / 2 : kOutY / 2;

/// kLanes lanes, kApart from each other, hold a list of 2 kLanes values: its first half in `low`
/// and its second in `high`. Afterwards the lane at place p holds the values 2 p and 2 p + 1.
template <int kLanes, int kApart>
__device__ void take_neighbours(Accumulator& low, Accumulator& high) {
  const u32 lane = threadIdx.x % 32, place = lane / kApart % kLanes;
  const u32 upper = place / (kLanes / 2);
  const u32 source = lane + (place % (kLanes / 2) * 2 + upper - place) * kApart;
  const Accumulator one = __shfl_sync(~0u, place % 2 ? high : low, source);
  const Accumulator other = __shfl_sync(~0u, place % 2 ? low : high, source ^ kApart);
  low = upper ? other : one;
  high = upper ? one : other;
}

/// Puts interleaved sums where stacked ones would be. With `kSwap`, a warp's strip in a row block
/// of the second half has been the neighbour of its strip in the first.
__device__ inline void stack(Sums& stacked, const Sums& sums) {
#pragma unroll
  for (int block = 0; block < kOutBlocks; ++block) {
#pragma unroll
    for (int i = 0; i < kOutY / 2; ++i) {
      if constexpr (kSwap) {
        const auto& strip = sums[block + i / 2 % 2 * kOutBlocks];
        Accumulator low = strip[i & ~2], high = strip[i | 2];
        take_neighbours<8, 4>(low, high);
        stacked[block][i] = low;
        stacked[block + kOutBlocks][i] = high;
      } else {
        const int from = i / 4 * 8 + i % 4, to = i % 2 * kToPartner + (i & ~1);
        Accumulator low = sums[block][from], high = sums[block][from + 4];
        take_neighbours<4, 1>(low, high);
        stacked[block][to] = low;
        stacked[block][to + 1] = high;
      }
    }
  }
}

}  // namespace tilesmith
