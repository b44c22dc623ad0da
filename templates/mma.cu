// GEMM on the tensor cores of sm_75 and later: ldmatrix and mma.sync out of swizzled stages.
#include "common/copy_ring.cuh"
#include "common/mma.cuh"
#include "common/stacked_tile.cuh"
#include "common/strip.cuh"
#include "common/tile_job.cuh"
#if BLOCK_SCALED
#include "common/fragment_scales.cuh"
#endif
#if PACKS
#include "common/repack.cuh"
#endif

namespace tilesmith {

// ldmatrix can transpose only 16-bit elements. Other operands have been repacked along k.
using TileA = SwizzledTile<TILE_M, TILE_K, !kTransA || sizeof(Input) != 2>;
#if STACKED
using TileB = StackedTile<TILE_N, TILE_K, kTransB || sizeof(Input) != 2>;
#else
using TileB = SwizzledTile<TILE_N, TILE_K, kTransB || sizeof(Input) != 2>;
#endif
constexpr int kStepK = 2 * kChunk;
static_assert(THREADS == TILE_M / WARP_M * (TILE_N / WARP_N) * 32);

/// Two steps' worth of a warp's kExtent rows of an operand, in pieces of 16 rows.
template <class Tile, int kExtent>
class Fragments {
 public:
  u32 at[2][kExtent / 16][4];

  /// This lane gives ldmatrix a row of the given half of a piece and half of a step.
  __device__ Fragments(u32 first, u32 piece_half, u32 step_half) {
    const u32 across = first + 8 * piece_half, k = kChunk * step_half, line = threadIdx.x % 8;
    first_byte_ = Tile::kKMajor ? Tile::byte_at(across + line, k) : Tile::byte_at(k + line, across);
  }

  __device__ void read(const Input* tile, int step) {
#pragma unroll
    for (int i = 0; i < kExtent / 16; ++i) {
      // Within a row the swizzle turns a step's sum into an exclusive or.
      const u32 move = Tile::kKMajor ? Tile::byte_at(16 * i, kStepK * step)
                                     : Tile::byte_at(kStepK * step, 16 * i);
      const u32 in_row = move % Tile::kRowBytes;
      load_matrices<!Tile::kKMajor>(at[step % 2][i],
                                    shared_address(tile) + (first_byte_ ^ in_row) + move - in_row);
    }
  }

 private:
  u32 first_byte_;
};

#if BLOCK_SCALED
using Scales = FragmentScales<WARP_M, WARP_N>;
#else
struct Scales {
  __device__ explicit Scales(const auto&...) {}
  __device__ void advance() {}
  __device__ void add(Accumulator (&sums)[4], int, int, const u32 (&a)[4],
                      const u32 (&b)[2]) const {
    mma(sums, a, b);
  }
};
#endif

using Ring =
    CopyRing<TileCopier<TileA, true, THREADS, kGathers>, TileCopier<TileB, true, THREADS>, STAGES>;
using Sums = Accumulator[WARP_M / 16][WARP_N / 8][4];

/// Sums the warp's part of a tile, which starts at (row, col) of it.
__device__ inline void multiply_tile(Sums& sums, Ring& ring, u32 row, u32 col, Scales scales) {
  const u32 lane = threadIdx.x % 32;
  Fragments<TileA, WARP_M> from_a(row, lane / 8 % 2, lane / 16);
  Fragments<TileB, WARP_N> from_b(col, lane / 16, lane / 8 % 2);
  ring.for_each_step<TILE_K / kStepK>(
      [&](const Input* tile_a, const Input* tile_b, int step) {
        from_a.read(tile_a, step);
        from_b.read(tile_b, step);
      },
      [&](int step) {
        if (step * kStepK % 128 == 0) scales.advance();
        // At the power limit, holding B's fragment is about 1% faster than holding A's.
        for_each_fragment<Walk::columns>(sums, [&](Accumulator(&sum)[4], int i, int j) {
          const u32* pair = &from_b.at[step % 2][j / 2][j % 2 * 2];
          scales.add(sum, i, j, from_a.at[step % 2][i], {pair[0], pair[1]});
        });
      });
}

/// A PERSISTENT block takes one tile after another, and stores each while the next one's first
/// stages arrive. Its strips lie behind the ring, not over it.
extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    multiply(const Matrices a, const Matrices b, const Epilogue epilogue,
             const TileJobs<TILE_M, TILE_N> jobs, const SplitK split, u32 tiles,
             const ScaleTable scales_a, const ScaleTable scales_b) {
  extern __shared__ __align__(128) Chunk shared[];
  Chunk* const strips = shared + (PERSISTENT ? STAGES * STAGE_BYTES / sizeof(Chunk) : 0);
  const u32 warp = threadIdx.x / 32;
  const u32 row = warp / (TILE_N / WARP_N) * WARP_M, col = warp % (TILE_N / WARP_N) * WARP_N;
  const auto ring_for = [&](const TileJob& job) {
    return Ring(shared->at, {job.of_a(a), job.row, job.range, job.row_sources(epilogue.gather)},
                {job.of_b(b), job.col, job.range}, job.range);
  };
  TileJob job = jobs.job(blockIdx.x, split.range());
  if (job.is_spare()) return;
  Ring ring = ring_for(job);
  wait_for_previous_kernel();
  ring.prime();

  for (u32 next = blockIdx.x + gridDim.x;; next += gridDim.x) {
    Sums sums = {};
    const TilePlace corner{job.row + row, job.col + col, job.matrix};
    multiply_tile(sums, ring, row, col,
                  Scales(scales_a, scales_b, corner.x, corner.y, job.range.begin, job.expert,
                         job.row_sources(epilogue.gather)));
    const TileJob done = job;
    const bool goes_on = PERSISTENT && next < tiles;
    if (goes_on) {
      job = jobs.job(next, split.range());
      ring = ring_for(job);
      ring.prime();
    } else {
      release_next_kernel();
    }
    store_fragments(strips, sums, split, done.of_d(epilogue), corner);
    if (!goes_on) break;
  }
}

}  // namespace tilesmith
