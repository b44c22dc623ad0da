// A block works out one TILE x TILE tile of D through shared memory, ROWS elements in each thread.
// The names in capitals are macros from the YAML file; Input and Accumulator follow the problem.
#include "common/epilogue.cuh"
#include "common/matrix.cuh"

using namespace tilesmith;

/// An element of op(A) or op(B), and 0 outside it.
template <bool kTransposed>
__device__ Accumulator element(const Matrix& stored, u32 row, u32 col) {
  const u32 r = kTransposed ? col : row, c = kTransposed ? row : col;
  return stored.contains(r, c) ? static_cast<Accumulator>(*stored.at(r, c)) : 0;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    multiply(Matrix a, Matrix b, Epilogue epilogue, int tiles_n, int k) {
  __shared__ Accumulator a_tile[TILE][TILE], b_tile[TILE][TILE];
  const u32 top = blockIdx.x / tiles_n * TILE, left = blockIdx.x % tiles_n * TILE;
  const u32 y = threadIdx.x / TILE * ROWS, x = threadIdx.x % TILE;
  Vector<Accumulator, 1> sums[ROWS] = {};

  for (u32 first = 0; first < k; first += TILE) {
    for (int r = 0; r < ROWS; ++r) {
      a_tile[y + r][x] = element<kTransA>(a, top + y + r, first + x);
      b_tile[y + r][x] = element<kTransB>(b, first + y + r, left + x);
    }
    __syncthreads();
    for (int i = 0; i < TILE; ++i) {
      for (int r = 0; r < ROWS; ++r) sums[r].at[0] += a_tile[y + r][i] * b_tile[i][x];
    }
    __syncthreads();
  }

  // Scales, adds C and the bias, activates, rounds, and stores what lies inside D; 1 row apart.
  epilogue.with_scalars().finish_and_store<1>(sums, top + y, left + x);
}
