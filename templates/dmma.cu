// f64 GEMM on the tensor cores of sm_80 and later.
#include "common/copy_ring.cuh"
#include "common/epilogue.cuh"
#include "common/scheduler.cuh"

namespace tilesmith {

using TileA = PaddedTile<TILE_M, TILE_K, !kTransA, ALIGNED_A, THREADS>;
using TileB = PaddedTile<TILE_N, TILE_K, kTransB, ALIGNED_B, THREADS>;
static_assert(THREADS == TILE_M / WARP_M * (TILE_N / WARP_N) * 32);

/// sums (16 x 8) += a (16 x 8) b (8 x 8). With g = lane / 4 and t = lane % 4, a[i] is at row
/// g + 8 (i % 2) and k = t + 4 (i / 2), b[i] at k = t + 4 i and column g, and sums[i] at row
/// g + 8 (i / 2) and column 2 t + i % 2.
__device__ inline void mma(double (&sums)[4], const double (&a)[4], const double (&b)[2]) {
#if TILESMITH_ARCH >= 90
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
        : "d"(a[i]), "d"(b[i / 2]));
  }
#endif
}

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    multiply(const Matrix a, const Matrix b, const Epilogue epilogue, const TileOrder order,
             int k_blocks) {
  extern __shared__ Chunk shared[];
  const TilePlace tile = order.place(blockIdx.x);
  const int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  const int row = warp / (TILE_N / WARP_N) * WARP_M, col = warp % (TILE_N / WARP_N) * WARP_N;
  wait_for_previous_kernel();

  double sums[WARP_M / 16][WARP_N / 8][4] = {};
  for_each_k_block<TileA, TileB, STAGES>(
      shared->at, a, b, tile.x * TILE_M, tile.y * TILE_N, k_blocks,
      [&](const double* tile_a, const double* tile_b) {
        tile_a += TileA::offset(row + g, t);
        tile_b += TileB::offset(col + g, t);
#pragma unroll
        for (int k = 0; k < TILE_K; k += 8) {
#pragma unroll
          for (int i = 0; i < WARP_M; i += 16) {
            const double from_a[] = {tile_a[TileA::offset(i, k)], tile_a[TileA::offset(i + 8, k)],
                                     tile_a[TileA::offset(i, k + 4)],
                                     tile_a[TileA::offset(i + 8, k + 4)]};
#pragma unroll
            for (int j = 0; j < WARP_N; j += 8) {
              mma(sums[i / 16][j / 8], from_a,
                  {tile_b[TileB::offset(j, k)], tile_b[TileB::offset(j, k + 4)]});
            }
          }
        }
      });
  release_next_kernel();

  // Store row by row.
  const Epilogue out = epilogue.with_scalars();
  const u32 first_col = tile.y * TILE_N + col + 2 * t;
#pragma unroll
  for (int i = 0; i < WARP_M; i += 8) {
    const u32 out_row = tile.x * TILE_M + row + g + i;
    Chunk pairs[WARP_N / 8];
#pragma unroll
    for (int j = 0; j < WARP_N; j += 8) {
      pairs[j / 8] = out.finished<2>(&sums[i / 16][j / 8][i % 16 / 4], out_row, first_col + j);
    }
#pragma unroll
    for (int j = 0; j < WARP_N; j += 8) out.store(pairs[j / 8], out_row, first_col + j);
  }
}

}  // namespace tilesmith
