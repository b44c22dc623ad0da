// Packed weights on the tensor cores of sm_80 and later. The weights are mma.sync's 16-row operand,
// so that few rows of A waste little. A block's warps share out its strips and each k block.
#include "common/copy_ring.cuh"
#include "common/mma.cuh"
#include "common/split_k.cuh"
#include "common/tile_job.cuh"
#include "common/unpack.cuh"

namespace tilesmith {

using TileA = SwizzledTile<TILE_M, TILE_K, true>;
constexpr int kStrips = TILE_N / 16, kWarpsN = kStrips / STRIPS, kWarpK = TILE_K / SLICES;
static_assert(THREADS == 32 * kWarpsN * SLICES && kWarpK % 64 == 0);

// For a stacked gate, a tile has the same strips of each half of the columns.
constexpr int kHalves = kStacked ? 2 : 1, kHalfStrips = kStrips / kHalves;

/// The launch argument [b, [scales], [zero points], n]. The experts' columns follow one another.
struct Weights {
  const uint4* codes;
  ScaleTable scales, zeros;
  u32 n;
};

/// One of a tile's strips.
struct TileStrip {
  u32 half, in_half;

  __device__ TileStrip(u32 strip)
      : half(kStacked ? strip / kHalfStrips : 0), in_half(strip - half * kHalfStrips) {}

  /// Where the sums of one of its columns go: a gate's two lie side by side.
  __device__ u32 place_of(u32 column) const { return (16 * in_half + column) * kHalves + half; }
};

/// One k block of the weights in shared memory.
struct WeightTile {
  static constexpr int kPerStrip = TILE_K / kUnitK * 32;

  uint4 strips[kStrips][kPerStrip];
  GroupTile<kHalfStrips, TILE_K> groups[kHalves];
};

/// One thread's part in copying the weights' k blocks in turn, with zeros beyond their edges.
class WeightCopier {
 public:
  struct Tile {
    static constexpr int kElements = ceil_div(sizeof(WeightTile), 128) * 128 / sizeof(Input);
  };

  __device__ WeightCopier(const Weights& weights, const TileJob& job, u32 all_k)
      : weights_(weights),
        column_(job.expert * weights.n + job.col / kHalves),
        k_(job.range.begin),
        per_strip_(all_k / kUnitK * 32) {}

  __device__ void start(Input* stage, int, int) const {
    WeightTile& tile = *reinterpret_cast<WeightTile*>(stage);
#pragma unroll
    for (u32 round = 0; round < kStrips * WeightTile::kPerStrip; round += THREADS) {
      const u32 i = round + threadIdx.x, strip = source_strip(i / WeightTile::kPerStrip);
      const u32 at = k_ / kUnitK * 32 + i % WeightTile::kPerStrip;
      copy_async_or_zero(tile.strips[0] + i, weights_.codes + u64{strip} * per_strip_ + at,
                         16 * strip < weights_.scales.lines && at < per_strip_);
    }
#pragma unroll
    for (int half = 0; half < kHalves; ++half) {
      tile.groups[half].load<THREADS>(weights_.scales, weights_.zeros, first_column(half), k_,
                                      threadIdx.x);
    }
  }

  __device__ void finish(Input*) { k_ += TILE_K; }

 private:
  __device__ u32 first_column(u32 half) const { return column_ + half * (weights_.n / 2); }
  __device__ u32 source_strip(TileStrip strip) const {
    return first_column(strip.half) / 16 + strip.in_half;
  }

  const Weights& weights_;
  u32 column_, k_, per_strip_;
};
static_assert((TileA::kElements + WeightCopier::Tile::kElements) * sizeof(Input) == STAGE_BYTES,
              "unpack.yaml must count a stage as it is laid out");

/// A warp's sums are transposed: a fragment has a strip's 16 columns for 8 rows of D.
using Sums = float[STRIPS][TILE_M / 8][4];

__device__ inline void multiply_block(Sums& sums, const Input* tile_a, const WeightTile& weights,
                                      u32 first_strip, u32 first_k) {
  StripPart<kWarpK> parts[STRIPS];
#pragma unroll
  for (int i = 0; i < STRIPS; ++i) {
    const TileStrip strip(first_strip + i);
    parts[i].read(weights.strips[first_strip + i], weights.groups[strip.half], strip.in_half,
                  first_k);
  }
  const u32 lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 0; step < kWarpK / 16; step += 2) {
    u32 fragments[STRIPS][2][4];
#pragma unroll
    for (int i = 0; i < 2 * STRIPS; ++i) parts[i / 2].unpack(fragments[i / 2][i % 2], step + i % 2);
#pragma unroll
    for (int j = 0; j < TILE_M / 8; ++j) {
      u32 rows[4];
      load_matrices<false>(
          rows, shared_address(tile_a) +
                    TileA::byte_at(8 * j + lane % 8, first_k + 16 * step + lane / 8 * 8));
#pragma unroll
      for (int i = 0; i < 2 * STRIPS; ++i) {
        const int half = i / STRIPS;
        mma(sums[i % STRIPS][j], fragments[i % STRIPS][half], {rows[2 * half], rows[2 * half + 1]});
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    multiply(const Matrices a, const __grid_constant__ Weights weights, const Epilogue epilogue,
             const TileJobs<TILE_M, TILE_N> jobs, const SplitK split) {
  extern __shared__ __align__(128) Chunk shared[];
  const TileJob job = jobs.job(blockIdx.x, split.range());
  if (job.is_spare()) return;
  const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const u32 slice = warp / kWarpsN, first_strip = warp % kWarpsN * STRIPS;
  CopyRing<TileCopier<TileA, true, THREADS, kGathers>, WeightCopier, STAGES> ring(
      shared->at, {job.of_a(a), job.row, job.range, job.row_sources(epilogue.gather)},
      {weights, job, split.k}, job.range);
  wait_for_previous_kernel();

  Sums sums = {};
  ring.for_each_block([&](const Input* tile_a, const Input* tile_b) {
    multiply_block(sums, tile_a, *reinterpret_cast<const WeightTile*>(tile_b), first_strip,
                   slice * kWarpK);
  });
  release_next_kernel();

  // Lay the slices' sums over the ring, oriented as D.
  auto* partials = reinterpret_cast<float(*)[TILE_M][TILE_N + 4]>(shared);
#pragma unroll
  for (int i = 0; i < STRIPS * TILE_M / 2; ++i) {
    const int strip = i / (TILE_M / 2), j = i % (TILE_M / 2) / 4;
    partials[slice][8 * j + lane % 4 * 2 + i % 2]
            [TileStrip(first_strip + strip).place_of(i / 2 % 2 * 8 + lane / 4)] =
                sums[strip][j][i % 4];
  }
  __syncthreads();

  // Add them up in a fixed order.
  const Epilogue out = job.of_d(epilogue);
#pragma unroll 1
  for (u32 i = 4 * threadIdx.x; i < TILE_M * TILE_N; i += 4 * THREADS) {
    const u32 row = i / TILE_N, col = i % TILE_N;
    SplitK::Four total[1] = {};
#pragma unroll
    for (int other = 0; other < SLICES; ++other)
      total[0] += reinterpret_cast<const SplitK::Four&>(partials[other][row][col]);
    split.put(out, total, job.matrix, job.row + row, job.col + col);
  }
}

}  // namespace tilesmith
