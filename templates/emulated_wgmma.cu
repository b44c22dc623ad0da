// f32 on Hopper's tensor cores, as six products of bf16 parts. A producer copies whole stages out
// of the workspace that `split_operands` filled, so only D has edges.
//
// The tensor cores truncate as they add. So the high parts' products go into true f32 sums after
// every TILE_K of k, and the next run starts from what that rounding left out. The corrections are
// 256 times smaller, and stay longer in sums of their own.
#include "common/barrier.cuh"
#include "common/strip.cuh"
#include "common/wgmma.cuh"
#include "emulated/split.cuh"

namespace tilesmith {

constexpr int kConsumerWarps = BLOCK_M / 16, kCluster = CLUSTER, kStripColumns = gcd(TILE_N, 32);
static_assert(TILE_K % kStageK == 0, "a run of k is whole stages");

struct SharedMemory {
  Stage stages[STAGES];
  float strips[kConsumerWarps][Strip<kStripColumns>::kElements];
  u64 full[STAGES], empty[STAGES];
};
static_assert(sizeof(SharedMemory) == SHARED_BYTES,
              "the launch plan must count the shared memory as it is laid out");

extern __shared__ __align__(1024) SharedMemory shared[];

/// A position in the ring of stages.
struct Ring {
  u32 stage = 0, lap = 0;

  __device__ MBarrier full() const { return {shared_address(shared->full + stage)}; }
  __device__ MBarrier empty() const { return {shared_address(shared->empty + stage)}; }
  __device__ void advance() {
    if (++stage < STAGES) return;
    stage = 0;
    lap ^= 1;
  }
};

/// The blocks of a cluster lie along m, and each loads its share of their tile of B for all.
struct Tiles {
  const BandOrder& order;
  u32 count;

  __device__ static u32 rank() { return blockIdx.x % kCluster; }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    const u32 workers = gridDim.x / kCluster;
#pragma unroll 1
    for (u32 index = blockIdx.x / kCluster; index < count; index += workers) {
      const TilePlace tile = order.place(index);
      visit(TilePlace{tile.x * kCluster + rank(), tile.y, tile.matrix}, index + workers >= count);
    }
  }
};

template <int kBlocks, class Tile>
__device__ inline void load_tile(Tile& to, const Tile& from, MBarrier full) {
  constexpr u32 kBytes = sizeof(Tile) / kBlocks;
  if constexpr (kBlocks == 1) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(&to)),
        "l"(&from), "n"(kBytes), "r"(full.address)
        : "memory");
  } else {
    const u32 share = Tiles::rank() * kBytes;
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(&to) + share),
        "l"(from.bytes + share), "n"(kBytes), "r"(full.address), "h"(u16{(1 << kBlocks) - 1})
        : "memory");
  }
}

__device__ inline void produce(const PartsA& a, const PartsB& b, const Tiles& tiles, KRange range) {
  const int stages = range.blocks(TILE_K) * (TILE_K / kStageK);
  Ring ring;
  tiles.for_each([&](TilePlace tile, bool) {
    const auto* from_a = a.at(tile.matrix, tile.x, range.begin);
    const auto* from_b = b.at(tile.matrix, tile.y, range.begin);
    wait_for_previous_kernel();
#pragma unroll 1
    for (int i = 0; i < stages; ++i, ring.advance()) {
      ring.empty().wait(ring.lap ^ 1);
      ring.full().arrive_expecting(sizeof(Stage));
      load_tile<1>(shared->stages[ring.stage].a, from_a[i], ring.full());
      load_tile<kCluster>(shared->stages[ring.stage].b, from_b[i], ring.full());
    }
  });
  // A block must outlive the other's arrivals on its barriers.
  if constexpr (kCluster > 1) {
#pragma unroll 1
    for (int i = 0; i < STAGES; ++i, ring.advance()) ring.empty().wait(ring.lap ^ 1);
  }
}

using Sums = float[TILE_N / 2];

/// A warpgroup's walk through the stages, for its 64 rows of each tile.
class Multiplier {
 public:
  __device__ explicit Multiplier(u32 row)
      : a_(matrix_descriptor<kRowBytes>(shared_address(&shared->stages->a) + row * kRowBytes, 16)),
        b_(matrix_descriptor<kRowBytes>(shared_address(&shared->stages->b), 16)) {}

  __device__ void sum_tile(Sums& sums, int runs) {
    Sums run = {}, corrections = {};
#pragma unroll 1
    for (int left = runs; left > 0; left -= kSpanK / TILE_K)
      sum_span(sums, run, corrections, min(left, kSpanK / TILE_K));
  }

 private:
  __device__ void sum_span(Sums& sums, Sums& run, Sums& corrections, int runs) {
    pin_registers(corrections);
#pragma unroll 1
    for (int done = 0; done < runs; ++done) {
      pin_registers(run);
#pragma unroll
      for (int k = 0; k < TILE_K; k += kStageK) take_stage(run, corrections, done + k > 0);
      pin_registers(run);
#pragma unroll
      for (int i = 0; i < TILE_N / 2; ++i) {
        const float rest = add_keeping_rest(sums[i], run[i]);
        if (isfinite(sums[i])) run[i] = rest;
      }
    }
    wgmma_wait<0>();
    free_previous();
    pin_registers(corrections);
#pragma unroll
    for (int i = 0; i < TILE_N / 2; ++i) {
      corrections[i] += run[i];
      run[i] = 0;
      take_in(sums[i], corrections[i]);
    }
  }

  /// On return `run` is complete, and the last corrections keep the tensor cores busy.
  __device__ void take_stage(Sums& run, Sums& corrections, bool holds_previous) {
    constexpr int kBeforeWaiting = 3;
    const auto correct = [&](int begin, int end) {
#pragma unroll
      for (int i = begin; i < end; ++i) issue(corrections, correction_of_a(i), correction_of_b(i));
      wgmma_commit();
    };
    ring_.full().wait(ring_.lap);
    wgmma_begin();
    issue(run, kHigh, kHigh);
    wgmma_commit();
    correct(0, kBeforeWaiting);
    wgmma_wait<1>();
    if (holds_previous) free_previous();
    correct(kBeforeWaiting, kCorrections);
    previous_ = ring_.empty();
    ring_.advance();
  }

  __device__ void issue(Sums& sums, Part of_a, Part of_b) const {
    const u32 stage = ring_.stage * (sizeof(Stage) / 16);
#pragma unroll
    for (int k = 0; k < kStageK; k += kStepK) {
      wgmma<false, false>(sums, moved(a_, stage + PartTile<BLOCK_M>::byte_at(of_a, 0, k) / 16),
                          moved(b_, stage + PartTile<TILE_N>::byte_at(of_b, 0, k) / 16), true);
    }
  }

  __device__ void free_previous() const {
    const u32 lane = threadIdx.x % 32;
    if (lane < kCluster) kCluster > 1 ? previous_.arrive_in_block(lane) : previous_.arrive();
  }

  const u64 a_, b_;
  Ring ring_;
  MBarrier previous_{};  ///< Of the stage that the tensor cores may still read.
};

__device__ inline void store(const Sums& sums, const SplitK& split, const Epilogue& out,
                             TilePlace corner) {
#pragma unroll
  for (int first = 0; first < TILE_N; first += kStripColumns, corner.y += kStripColumns) {
    float fragments[1][kStripColumns / 8][4];
#pragma unroll
    for (int i = 0; i < kStripColumns / 2; ++i) fragments[0][i / 4][i % 4] = sums[first / 2 + i];
    store_fragments(shared->strips, fragments, split, out, corner);
  }
}

__device__ inline void consume(const Epilogue& epilogue, const Tiles& tiles, const SplitK& split,
                               u32 warp) {
  Multiplier multiplier(warp / 4 * 64);
  wait_for_previous_kernel();
  tiles.for_each([&](TilePlace tile, bool is_last) {
    Sums sums = {};
    multiplier.sum_tile(sums, split.range().blocks(TILE_K));
    if (is_last) release_next_kernel();
    store(sums, split, epilogue.with_scalars(),
          {tile.x * BLOCK_M + warp * 16, tile.y * TILE_N, tile.matrix});
  });
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
    multiply(const PartsA a, const PartsB b, const Epilogue epilogue,
             const __grid_constant__ BandOrder order, const SplitK split, u32 tile_count) {
  if (threadIdx.x < STAGES) {
    const Ring ring{threadIdx.x};
    ring.full().init(1);
    ring.empty().init(kConsumerWarps * kCluster);
    fence_mbarrier_init();
  }
  __syncthreads();
  if constexpr (kCluster > 1) sync_cluster();

  const Tiles tiles{order, tile_count};
  const u32 warp = warp_index();
  if (warp >= kConsumerWarps) {
    if constexpr (MOVES_REGISTERS) shrink_registers<40>();
    if (leads_warpgroup(warp)) produce(a, b, tiles, split.range());
  } else {
    if constexpr (MOVES_REGISTERS) grow_registers<232>();
    consume(epilogue, tiles, split, warp);
  }
}

}  // namespace tilesmith
