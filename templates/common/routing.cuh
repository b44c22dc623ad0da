// Experts, gathered rows and gates, for strategies that include common/routing.yaml. For any other,
// all of it is switched off.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

enum class Gate { none, silu, gelu, gelu_tanh, function };

#ifdef TILESMITH_ROUTING
[[maybe_unused]] constexpr bool kGroupedM = GROUPED_M, kGroupedK = GROUPED_K;
[[maybe_unused]] constexpr bool kGathers = GATHERS, kScalesD = SCALES_D, kInterleaved = INTERLEAVED;
constexpr Gate kGate = Gate::GATE;
#else
[[maybe_unused]] constexpr bool kGroupedM = false, kGroupedK = false;
[[maybe_unused]] constexpr bool kGathers = false, kScalesD = false, kInterleaved = false;
constexpr Gate kGate = Gate::none;
#endif
constexpr bool kGated = kGate != Gate::none;
[[maybe_unused]] constexpr bool kStacked = kGated && !kInterleaved;

/// The launch argument `gather`.
struct Gather {
  const int* indices;
  u32 rows;  ///< Of A. An index that is not below this picks a row of zeros.

  /// The row of A for a row of D.
  __device__ u32 source_of(u32 row) const { return kGathers ? indices[row] : row; }
};

/// One expert's share of the rows, or of k, and of the tiles that cover the experts' shares in
/// turn.
struct ExpertShare {
  u32 expert;
  u32 begin, end;
  u32 first_tile, end_tile;
};

/// The launch argument `expert_offsets`.
struct ExpertOffsets {
  const int* ends;
  int count, limit;

  /// A whole warp calls `visit(share)` once for each expert, in one of its lanes. An offset counts
  /// as at least the one before it, and at most the limit.
  template <class Visit>
  __device__ void for_each_share(u32 tile_length, Visit visit) const {
    constexpr int kInFlight = 4;
    const int lane = threadIdx.x % 32;
    u32 taken = 0, tiles = 0;
#pragma unroll 1
    for (int first = lane; first - lane < count; first += 32 * kInFlight) {
      int given[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i)
        given[i] = first + 32 * i < count ? ends[first + 32 * i] : 0;
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const u32 end = scanned(max(min(given[i], limit), static_cast<int>(taken)),
                                [](u32 a, u32 b) { return max(a, b); });
        const u32 before = __shfl_up_sync(~0u, end, 1), begin = lane == 0 ? taken : before;
        const u32 own = (end - begin + tile_length - 1) / tile_length;
        const u32 end_tile = tiles + scanned(own, [](u32 a, u32 b) { return a + b; });
        const u32 expert = first + 32 * i;
        if (expert < count) visit(ExpertShare{expert, begin, end, end_tile - own, end_tile});
        taken = __shfl_sync(~0u, end, 31);
        tiles = __shfl_sync(~0u, end_tile, 31);
      }
    }
  }

 private:
  /// The values of this lane and all below it, joined.
  template <class Join>
  __device__ static u32 scanned(u32 value, Join join) {
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      const u32 below = __shfl_up_sync(~0u, value, step);
      if (threadIdx.x % 32 >= step) value = join(value, below);
    }
    return value;
  }
};

}  // namespace tilesmith
