// f32 on the tensor cores of sm_80 and later, as six products of bf16 parts. Whole stages come out
// of the workspace that `split_operands` filled, so only D has edges.
//
// The tensor cores truncate as they add. So the high parts' products go into true f32 sums after
// every instruction. The corrections are 256 times smaller, and stay longer in sums of their own,
// which also take what that rounding left out.
#include "common/mma.cuh"
#include "common/strip.cuh"
#include "emulated/split.cuh"

namespace tilesmith {

constexpr int kDown = WARP_M / 16, kAcross = WARP_N / 8;
static_assert(THREADS == BLOCK_M / WARP_M * (TILE_N / WARP_N) * 32, "warps must cover the tile");

using Sums = float[kDown][kAcross][4];

template <class Tile>
__device__ inline void copy_tile(Tile& to, const Tile& from) {
#pragma unroll
  for (u32 first = 0; first < sizeof(Tile); first += 16 * THREADS) {
    const u32 at = first + 16 * threadIdx.x;
    if (first + 16 * THREADS <= sizeof(Tile) || at < sizeof(Tile))
      copy_async(to.bytes + at, from.bytes + at);
  }
}

/// This lane gives ldmatrix the given line and k of each part.
template <class Tile>
__device__ inline void read_parts(u32 (&parts)[kParts][4], const Tile& tile, u32 line, u32 k) {
#pragma unroll
  for (int part = 0; part < kParts; ++part)
    load_matrices<false>(parts[part], shared_address(&tile) + Tile::byte_at(part, line, k));
}

/// One instruction's k of the warp's part of a tile, which starts at (row, col) of it.
__device__ inline void multiply_step(Sums& sums, Sums& corrections, const Stage& stage, u32 row,
                                     u32 col, u32 k) {
  const u32 lane = threadIdx.x % 32;
  u32 a[kParts][4], b[kAcross / 2][kParts][4];
#pragma unroll
  for (int j = 0; j < kAcross / 2; ++j)
    read_parts(b[j], stage.b, col + 16 * j + lane / 16 * 8 + lane % 8, k + lane / 8 % 2 * 8);
  const auto add_products = [&](float(&to)[kAcross][4], Part of_a, Part of_b) {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      const u32* pair = b[j / 2][of_b] + j % 2 * 2;
      mma(to[j], a[of_a], {pair[0], pair[1]});
    }
  };
#pragma unroll
  for (int i = 0; i < kDown; ++i) {
    read_parts(a, stage.a, row + 16 * i + lane % 16, k + lane / 16 * 8);
    float run[kAcross][4] = {};
    add_products(run, kHigh, kHigh);
#pragma unroll
    for (int c = 0; c < kCorrections; ++c)
      add_products(corrections[i], correction_of_a(c), correction_of_b(c));
#pragma unroll
    for (int j = 0; j < 4 * kAcross; ++j)
      corrections[i][j / 4][j % 4] += add_keeping_rest(sums[i][j / 4][j % 4], run[j / 4][j % 4]);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    multiply(const PartsA a, const PartsB b, const Epilogue epilogue, const BandOrder order,
             const SplitK split, u32) {
  extern __shared__ __align__(128) Stage stages[];
  const u32 warp = threadIdx.x / 32;
  const u32 row = warp / (TILE_N / WARP_N) * WARP_M, col = warp % (TILE_N / WARP_N) * WARP_N;
  const TilePlace tile = order.place(blockIdx.x);
  const KRange range = split.range();
  const int blocks = range.blocks(kStageK);
  const auto* from_a = a.at(tile.matrix, tile.x, range.begin);
  const auto* from_b = b.at(tile.matrix, tile.y, range.begin);
  const auto start_filling = [&](u32 block) {
    if (block < blocks) {
      copy_tile(stages[block % STAGES].a, from_a[block]);
      copy_tile(stages[block % STAGES].b, from_b[block]);
    }
    commit_copies();
  };
  wait_for_previous_kernel();
#pragma unroll 1
  for (u32 block = 0; block < STAGES - 1; ++block) start_filling(block);

  Sums sums = {}, corrections = {};
#pragma unroll 1
  for (u32 block = 0; block < blocks; ++block) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    start_filling(block + STAGES - 1);
#pragma unroll
    for (int k = 0; k < kStageK; k += kStepK)
      multiply_step(sums, corrections, stages[block % STAGES], row, col, k);
    if ((block + 1) % (kSpanK / kStageK) != 0 && block + 1 < blocks) continue;
    for_each_fragment<Walk::rows>(sums, [&](float(&four)[4], int i, int j) {
#pragma unroll
      for (int e = 0; e < 4; ++e) take_in(four[e], corrections[i][j][e]);
    });
  }
  release_next_kernel();
  __syncthreads();  // The strips lie over the stages.
  store_fragments(stages, sums, split, epilogue.with_scalars(),
                  {tile.x * BLOCK_M + row, tile.y * TILE_N + col, tile.matrix});
}

}  // namespace tilesmith
